"""The adapter as the gateway sees it."""

import aiohttp
from aiohttp import web

from adapters.errors import NotStored
from adapters.feishu import rendering, reply
from adapters.feishu.api import Api
from adapters.feishu.events import to_inbound
from adapters.feishu.long_connection import LongConnection
from adapters.feishu.timing import Timing
from adapters.feishu.webhook import Webhook
from adapters.feishu.wire import MessageEvent, Receive
from adapters.markdown import split
from adapters.messages import Destination, Part
from adapters.ports import Admit


class Feishu:
    """One custom app. Events come by webhook if it has either webhook secret, else by long connection."""

    name = "feishu"

    def __init__(
        self,
        http: aiohttp.ClientSession,
        *,
        app_id: str,
        app_secret: str,
        domain: str = "feishu",
        verification_token: str | None = None,
        encrypt_key: str | None = None,
        timing: Timing | None = None,
    ) -> None:
        timing = timing or Timing()
        self._app_id = app_id
        self._bot_id: str | None = None
        self._api = Api(http, app_id, app_secret, domain, timing)
        self._transport = (
            Webhook(app_id, verification_token, encrypt_key, timing)
            if verification_token or encrypt_key
            else LongConnection(http, self._api, timing)
        )

    @property
    def connected(self) -> bool:
        return self._bot_id is not None and (isinstance(self._transport, Webhook) or self._transport.open)

    async def start(self) -> None:
        self._bot_id = await self._api.bot_id()

    def routes(self, admit: Admit) -> list[web.RouteDef]:
        return [self._transport.route(self._receiver(admit))] if isinstance(self._transport, Webhook) else []

    async def listen(self, admit: Admit) -> None:
        if isinstance(self._transport, LongConnection):
            await self._transport.run(self._receiver(admit))

    def split(self, markdown: str, destination: Destination) -> list[str]:
        return split(markdown, rendering.fits)

    async def send(self, part: Part, destination: Destination) -> str:
        return await reply.send(self._api, part, destination)

    async def find(self, part: Part, destination: Destination, since: float) -> str | None:
        """Sending again is the look-up: for an hour, Feishu shows one message for each uuid."""
        return None

    def _receiver(self, admit: Admit) -> Receive:
        async def receive(event: MessageEvent) -> None:
            if self._bot_id is None:
                raise NotStored("The bot is still starting.")
            if inbound := to_inbound(event, self._app_id, self._bot_id):
                await admit(inbound)

        return receive
