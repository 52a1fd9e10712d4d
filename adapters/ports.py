"""What an adapter offers the gateway, and what it needs in return."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from aiohttp import web

from adapters.messages import Destination, Inbound, Part

Admit = Callable[[Inbound], Awaitable[None]]
"""Returns once the message may be acknowledged. Raises `NotStored` otherwise, within two seconds."""


class Outlet(Protocol):
    """A platform's sending half. Waiting and retrying are `delivery`'s job, so no method does either.

    Calls raise `PassingError` or `PermanentError`.
    """

    def split(self, markdown: str, destination: Destination) -> list[str]:
        """Cut a reply into Markdown pieces that each fit one message. Pure: a takeover cuts alike."""

    async def send(self, part: Part, destination: Destination) -> str:
        """Render and post a part, and return the platform's id for it ("" if it gives none)."""

    async def find(self, part: Part, destination: Destination, since: float) -> str | None:
        """The id of a part whose sending, begun at `since`, had no known outcome. None: send it again."""


class Platform(Outlet, Protocol):
    @property
    def name(self) -> str:
        """The prefix of its people's principals."""

    @property
    def connected(self) -> bool:
        """Whether events can arrive now. Makes no call."""

    async def start(self) -> None:
        """Check the credentials and learn the bot's identity. Raises `Misconfigured` or `PassingError`."""

    def routes(self, admit: Admit) -> list[web.RouteDef]:
        """Its webhook, or nothing where events come by socket."""

    async def listen(self, admit: Admit) -> None:
        """Keep its sockets open until cancelled; return at once if it has none. Raises `Misconfigured`."""


class ReplyStore(Protocol):
    """One reply's progress, kept where a replica that takes over will find it."""

    def attempted_at(self, part: Part) -> float | None:
        """When sending this part was first begun, if ever."""

    def is_sent(self, part: Part) -> bool: ...

    async def begin(self, part: Part) -> float:
        """Record the intent to send and return 0, or return the seconds that the platform asked to wait.

        Raises if this replica may no longer send.
        """

    async def sent(self, part: Part, message_id: str) -> None: ...

    async def back_off(self, seconds: float) -> None:
        """Hold every replica's sends to this platform."""
