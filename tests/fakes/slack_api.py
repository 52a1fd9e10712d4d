"""The fake Slack's receiving half: the Web API and response URLs, with their limits."""

import itertools
import math
import secrets
import time
from collections import defaultdict, deque
from dataclasses import dataclass

from aiohttp import web

from tests.fakes import slack_display as display
from tests.fakes.platform import FakePlatform, Shown

BOT_TOKEN, APP_TOKEN = "xoxb-fake-bot-token", "xapp-fake-app-token"
TEAM, BOT_USER, BOT_ID = "THOME", "UBOT", "BBOT"
SCOPES = {"app_mentions:read", "chat:write", "commands", "im:write"}
SCOPES |= {"channels:history", "groups:history", "im:history", "mpim:history"}


@dataclass
class ResponseUrl:
    channel: str
    expires: float
    uses: int = 5


def error(code, status=200, **headers):
    return web.json_response({"ok": False, "error": code}, status=status, headers=headers)


def ok(**fields):
    return web.json_response({"ok": True} | fields)


def rate_limited(seconds):
    return error("ratelimited", 429, **{"Retry-After": str(seconds)})


class SlackApi(FakePlatform):
    def __init__(self):
        super().__init__()
        self.bot_token, self.app_token = BOT_TOKEN, APP_TOKEN
        self.enterprise = None
        self.scopes = set(SCOPES)
        self.per_minute = {
            "chat.postMessage": 60,  # For each channel.
            "conversations.history": 50,
            "conversations.replies": 50,
            "conversations.open": 50,
            "apps.connections.open": 30,
        }
        self.page_size = 200
        self.refuse_blocks = False
        self.calls = []
        """Each Web API call, as (method, arguments)."""
        self.canned = defaultdict(deque)
        """For a method, the responses to give before it behaves again."""
        self.fetched = set()
        """The addresses that Slack would have fetched to show previews and images."""
        self.history = defaultdict(list)
        self.response_urls = {}
        self._tickets = set()
        self._faults = deque()
        self._recent = defaultdict(deque)
        self._serial = itertools.count(1)

    def routes(self):
        return [web.route("*", "/api/{method}", self._api), web.post("/commands/{secret}", self._respond)]

    def fail_sends(self, *faults):
        self._faults.extend(faults)

    def mend_sends(self):
        self._faults.clear()

    def expire_response_urls(self):
        for url in self.response_urls.values():
            url.expires = 0

    def _response_url(self, channel):
        secret = secrets.token_hex(12)
        self.response_urls[secret] = ResponseUrl(channel, time.monotonic() + 30 * 60)
        return f"{self.url}/commands/{secret}"

    def _ts(self, age=0):
        return f"{int(time.time() - age)}.{next(self._serial):06d}"

    def _show(self, channel, message, private=False):
        self.fetched |= display.fetched(message)
        text, notified = display.seen(message), display.notified(message)
        self.shown.append(
            Shown(f"slack-channel:{channel}", text, message.get("thread_ts"), private, notified)
        )

    async def _api(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json" and request.body_exists
        arguments = {**request.query, **(await request.json() if is_json else await request.post())}
        self.api_calls += 1
        self.calls.append((method, arguments))
        if self.canned[method]:
            return self.canned[method].popleft()
        token = self.app_token if method == "apps.connections.open" else self.bot_token
        if request.headers.get("Authorization") != f"Bearer {token}":
            return error("invalid_auth")
        if wait := self._wait(method, arguments):
            return rate_limited(wait)
        if (scope := self._scope(method, arguments)) and scope not in self.scopes:
            return error("missing_scope")
        match method:
            case "auth.test":
                answer = ok(team_id=TEAM, enterprise_id=self.enterprise, user_id=BOT_USER, bot_id=BOT_ID)
                answer.headers["x-oauth-scopes"] = ",".join(sorted(self.scopes))
                return answer
            case "apps.connections.open":
                self._tickets.add(ticket := secrets.token_hex(12))
                return ok(url=f"{self.url.replace('http', 'ws')}/link?ticket={ticket}")
            case "conversations.open":
                return ok(channel={"id": "D" + arguments["users"][1:]})
            case "chat.postMessage":
                return self._send(request, lambda: self._post_message(arguments), error("not_in_channel"))
            case "conversations.history" | "conversations.replies":
                return self._read(arguments, newest_first=method == "conversations.history")
        return error("unknown_method")

    def _wait(self, method, arguments):
        recent = self._recent[method, arguments.get("channel") if method == "chat.postMessage" else None]
        now = time.monotonic()
        while recent and recent[0] <= now - 60:
            recent.popleft()
        if len(recent) >= self.per_minute.get(method, math.inf):
            return math.ceil(recent[0] + 60 - now)
        recent.append(now)
        return 0

    def _scope(self, method, arguments):
        if method in ("conversations.history", "conversations.replies"):
            return "im:history" if arguments["channel"].startswith("D") else "channels:history"
        return {"chat.postMessage": "chat:write", "conversations.open": "im:write"}.get(method)

    def _send(self, request, accept, permanent):
        match self._faults.popleft() if self._faults else None:
            case None:
                return accept()
            case "rate_limit":
                return rate_limited(1)
            case "server_error":
                return web.Response(status=502, text="<html>Bad Gateway</html>", content_type="text/html")
            case "lost_response":
                answer = accept()
                request.transport.abort()
                return answer
            case "permanent":
                return permanent
            case unknown:
                raise ValueError(f"no such fault: {unknown}")

    def _post_message(self, message):
        channel = message.get("channel", "")
        if channel.startswith(("U", "W")):
            channel = "D" + channel[1:]
        if not channel.startswith(("C", "D", "G")):
            return error("channel_not_found")
        if (
            code := "invalid_blocks"
            if self.refuse_blocks and message.get("blocks")
            else display.refusal(message)
        ):
            return error(code)
        self._show(channel, message)
        stored = {"type": "message", "ts": self._ts(), "user": BOT_USER, "bot_id": BOT_ID}
        stored |= {field: message[field] for field in ("text", "thread_ts") if field in message}
        if "." not in message.get("metadata", {}).get("event_type", "."):
            stored["metadata"] = message["metadata"]
        self.history[channel].append(stored)
        return ok(channel=channel, ts=stored["ts"], message=stored)

    def _read(self, query, newest_first):
        found = [
            {
                key: value
                for key, value in message.items()
                if key != "metadata" or _true(query, "include_all_metadata")
            }
            for message in self.history[query["channel"]]
            if message.get("thread_ts") == query.get("ts")
            and float(message["ts"]) > float(query.get("oldest", 0))
        ]
        if newest_first:
            found.reverse()
        start = int(query.get("cursor") or 0)
        end = start + min(int(query.get("limit", 100)), self.page_size)
        more = {"response_metadata": {"next_cursor": str(end)}} if end < len(found) else {}
        return ok(messages=found[start:end], has_more=bool(more), **more)

    async def _respond(self, request):
        url, message = self.response_urls.get(request.match_info["secret"]), await request.json()

        def accept():
            if url is None or url.expires < time.monotonic():
                return web.Response(status=404, text="expired_url")
            if not url.uses:
                return web.Response(status=404, text="used_url")
            url.uses -= 1
            if any(block["type"] == "markdown" for block in message.get("blocks") or []):
                return web.Response(status=500)  # As Slack's webhooks are reported to.
            if code := display.refusal(message):
                return web.Response(status=400, text=code)
            self._show(url.channel, message, private=message.get("response_type") != "in_channel")
            return web.Response(text="ok")

        return self._send(request, accept, web.Response(status=404, text="channel_not_found"))


def _true(query, name):
    return query.get(name) in (True, "true", "1")
