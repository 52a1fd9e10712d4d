"""Posting a reply, and finding it again when the outcome of posting is unknown."""

from functools import lru_cache
from typing import Any

import structlog

from adapters.markdown import split
from adapters.messages import Destination, Part
from adapters.slack.api import Api, Identity, Refused
from adapters.slack.rendering import MAX_MARKDOWN, render

log = structlog.get_logger()

# Slack fetches a link to preview it, so a URL that carries a secret would need no click.
_INERT = {"unfurl_links": False, "unfurl_media": False, "link_names": False}
_BLOCKS_REFUSED = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long")
_CLOCK_SKEW_SECONDS = 300  # As much as Slack's signatures allow.
_MAX_PAGES = 5


class Replies:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._render = lru_cache(maxsize=64)(render)  # A piece is rendered to be measured, then to be sent.

    def split(self, markdown: str) -> list[str]:
        """The same for every destination, since any part may end up as a direct message."""
        return split(markdown, lambda piece: len(piece) <= MAX_MARKDOWN and self._render(piece).fits)

    async def send(self, part: Part, destination: Destination) -> str:
        rendered = self._render(part.markdown)
        if url := destination.route.get("response_url"):
            try:
                # Slack's webhooks are reported to reject `markdown` blocks, and each attempt spends a use.
                await self._api.respond(url, {"response_type": "ephemeral", "text": rendered.mrkdwn} | _INERT)
                return ""
            except Refused as refusal:
                log.info("slack_answering_directly", cause=str(refusal), part=part.key)

        channel, thread = await self._place(destination)
        message = {"channel": channel, "metadata": _metadata(part), **_INERT}
        if thread:
            message["thread_ts"] = thread
        try:
            rich = {"text": rendered.preview, "blocks": [{"type": "markdown", "text": rendered.markdown}]}
            posted = await self._api.call("chat.postMessage", json=message | rich)
        except Refused as refusal:
            if refusal.code not in _BLOCKS_REFUSED:
                raise
            log.info("slack_answering_plainly", cause=str(refusal), part=part.key)
            posted = await self._api.call("chat.postMessage", json=message | {"text": rendered.mrkdwn})
        return str(posted.get("ts", ""))

    async def find(self, part: Part, destination: Destination, since: float, bot: Identity) -> str | None:
        """A command's part is looked for in the direct chat: what went by `response_url` leaves no trace."""
        try:
            channel, thread = await self._place(destination)
            query = {"channel": channel, "oldest": f"{max(since - _CLOCK_SKEW_SECONDS, 0):.6f}"}
            query |= {"include_all_metadata": "true", "limit": "200"} | ({"ts": thread} if thread else {})
            for _ in range(_MAX_PAGES):
                method = "conversations.replies" if thread else "conversations.history"
                page = await self._api.call(method, http_verb="GET", params=dict(query))
                for message in page["messages"]:
                    # Metadata is public, so another app could copy it.
                    if message.get("bot_id") == bot.bot_id and _key(message) == part.key:
                        return str(message["ts"])
                if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                    break
                query["cursor"] = cursor
        except Refused as refusal:
            # Most often a history scope was not granted. An answer shown twice is better than none.
            log.warning("slack_history_unreadable", cause=str(refusal), part=part.key)
        return None

    async def _place(self, destination: Destination) -> tuple[str, str | None]:
        if channel := destination.route.get("channel"):
            return channel, destination.route.get("thread_ts")
        opened = await self._api.call("conversations.open", json={"users": destination.user})
        return opened["channel"]["id"], None


def _metadata(part: Part) -> dict[str, object]:
    return {"event_type": "menshen_reply", "event_payload": {"id": part.key}}


def _key(message: dict[str, Any]) -> object:
    return (message.get("metadata") or {}).get("event_payload", {}).get("id")
