"""The face that both fake platforms share, so that one suite can drive either."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from tests.fakes.server import FakeServer


@dataclass
class Shown:
    """One of the bot's messages, as people see it."""

    chat: str
    """The chat's principal."""
    text: str
    thread: str | None = None
    private: bool = False
    """Seen by one person in a chat that holds more."""
    notified: set[str] = field(default_factory=set)
    """Whom its markup would really notify."""
    at: float = field(default_factory=time.monotonic)


class FakePlatform(FakeServer, ABC):
    """People and groups go by plain names, such as "ann" and "team"; each fake derives its own ids."""

    name: str

    def __init__(self):
        self.shown: list[Shown] = []
        self.api_calls = 0
        self.sockets = []
        """The open socket connections."""
        self.refuse_sockets = False

    def holding(self, text):
        return [message for message in self.shown if text in message.text]

    @abstractmethod
    def env(self, transport):
        """The variables that point a gateway at this fake, by "socket" or "webhook"."""

    @abstractmethod
    def principal(self, user): ...

    @abstractmethod
    def group(self, group):
        """A group's principal."""

    @abstractmethod
    def direct(self, user):
        """The principal of a person's direct chat with the bot."""

    @abstractmethod
    def event(self, user, text, group=None, *, thread=None, to_bot=True, bot=False, external=False, age=0):
        """A new message, sent `age` seconds ago: direct, or in `group` and mentioning the bot if `to_bot`.

        `thread` is a plain name for a thread or topic. `@[bob]` in the text mentions that person.
        With `bot`, another bot wrote it; from the user "bot", this bot did.
        """

    @abstractmethod
    def picture(self, user):
        """A direct message that holds only an image."""

    @abstractmethod
    def again(self, event):
        """The same message as the platform would redeliver it, in a new envelope."""

    @abstractmethod
    async def deliver(self, event, gateway=None):
        """By webhook to the `gateway` URL, else on a random socket. True if acknowledged within 3 s."""

    @abstractmethod
    async def post(self, gateway, body, *, forged=False):
        """Post an event, or raw bytes, signed with the right key or a wrong one. Returns the status."""

    @abstractmethod
    def fail_sends(self, *faults):
        """Make the next sends fail, one for each fault.

        "rate_limit" asks for a wait of 1 s; "server_error" is an HTML 502; "lost_response" shows the
        message and drops the connection; "permanent" says that the bot is not in the chat.
        """

    @abstractmethod
    async def drop_sockets(self): ...

    @abstractmethod
    def silence_sockets(self):
        """Keep the open sockets open, and never answer on them again."""
