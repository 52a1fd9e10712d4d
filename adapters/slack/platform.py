"""The adapter's parts, put together behind the `Platform` port."""

import aiohttp
from aiohttp import web
from slack_sdk.signature import SignatureVerifier

from adapters.errors import Misconfigured
from adapters.messages import Destination, Part
from adapters.ports import Admit
from adapters.slack.api import Api, Identity
from adapters.slack.receiver import Receiver
from adapters.slack.reply import Replies
from adapters.slack.socket_mode import SocketMode
from adapters.slack.webhook import Webhook


class Slack:
    """By Socket Mode if `app_token` is set, else by HTTP.

    A socket is pinged after `heartbeat` quiet seconds. Failed connections are retried after
    `reconnect_pause` seconds, doubling each time.
    """

    name = "slack"

    def __init__(
        self,
        http: aiohttp.ClientSession,
        *,
        bot_token: str,
        app_token: str | None = None,
        signing_secret: str | None = None,
        api_url: str = "https://slack.com/api/",
        heartbeat: float = 5,
        reconnect_pause: float = 0.5,
    ) -> None:
        self._api = Api(http, bot_token, app_token, api_url)
        self._replies = Replies(self._api)
        self._bot: Identity | None = None
        self._socket: SocketMode | None = None
        self._verifier: SignatureVerifier | None = None
        if app_token:
            self._socket = SocketMode(http, self._api, heartbeat, reconnect_pause)
        elif signing_secret and signing_secret.strip():
            self._verifier = SignatureVerifier(signing_secret)
        else:
            raise Misconfigured(
                "SLACK_BOT_TOKEN needs SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP): set one"
            )

    @property
    def connected(self) -> bool:
        return self._socket.connected if self._socket else self._bot is not None

    async def start(self) -> None:
        """The app token is tried only by `listen`, because Slack allows about one such call a minute."""
        self._bot = await self._api.identify()

    def routes(self, admit: Admit) -> list[web.RouteDef]:
        if not self._verifier:
            return []
        return [web.post("/slack/events", Webhook(self._verifier, self._receiver(admit)).handle)]

    async def listen(self, admit: Admit) -> None:
        if self._socket:
            await self._socket.listen(self._receiver(admit))

    def split(self, markdown: str, destination: Destination) -> list[str]:
        return self._replies.split(markdown)

    async def send(self, part: Part, destination: Destination) -> str:
        return await self._replies.send(part, destination)

    async def find(self, part: Part, destination: Destination, since: float) -> str | None:
        return await self._replies.find(part, destination, since, self._identity())

    def _receiver(self, admit: Admit) -> Receiver:
        return Receiver(self._api.client, self._identity(), admit)

    def _identity(self) -> Identity:
        if self._bot is None:
            raise RuntimeError("Slack.start() must succeed first")
        return self._bot
