"""Fetches earlier messages and attachments."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ValidationError

from adapters.errors import PassingError, Unreadable
from adapters.messages import Attachment, Inbound, Said, Text
from adapters.slack.api import Api, Identity, Refused
from adapters.slack.events import Timestamp, as_typed, mentions

_MAX_PAGES = 3


class _Earlier(BaseModel):
    ts: Timestamp
    text: Text = ""
    user: str | None = None
    bot_id: str | None = None


class _File(BaseModel):
    url_private_download: str
    mimetype: str = ""


async def earlier(api: Api, message: Inbound, bot: Identity) -> list[Said]:
    root, now = message.follows["thread_ts"], message.follows["ts"]
    query = {"channel": message.destination.route["channel"], "ts": root, "latest": now, "limit": "200"}
    thread: dict[str, _Earlier] = {}  # Each page starts with the root.
    with _named("im:history" if message.private else "channels:history, groups:history, mpim:history"):
        for _ in range(_MAX_PAGES):
            page: Any = await api.call("conversations.replies", http_verb="GET", params=dict(query))
            thread |= {each.ts: each for each in map(_Earlier.model_validate, page.get("messages") or ())}
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                break
            query["cursor"] = cursor

    def is_new(each: _Earlier) -> bool:
        # A direct chat's root belongs to another conversation.
        if each.bot_id == bot.bot_id or message.private:
            return each.ts == root
        return not mentions(each.text, bot)

    return [
        Said(
            speaker="bot" if each.bot_id == bot.bot_id else f"slack:{each.user or each.bot_id}",
            text=as_typed(each.text, bot)[0],
        )
        for each in thread.values()
        if each.text and Decimal(each.ts) < Decimal(now) and is_new(each)
    ]


async def download(api: Api, attachment: Attachment, most_bytes: int) -> bytes:
    with _named("files:read"):
        # In a shared channel an event holds only the file's id.
        described = await api.call("files.info", http_verb="GET", params={"file": attachment.handle["id"]})
        file = _File.model_validate(described.get("file"))
        kind, content = await api.download(file.url_private_download, most_bytes)
    if kind == "text/html" and file.mimetype != kind:  # It is the login page.
        raise Unreadable("scope", "files:read")
    return content


@contextmanager
def _named(scopes: str) -> Iterator[None]:
    try:
        yield
    except ValidationError:
        raise Unreadable("unavailable", "Slack does not hold it") from None
    except (Refused, PassingError) as error:
        if isinstance(error, Refused) and error.code == "missing_scope":
            raise Unreadable("scope", scopes) from None
        raise Unreadable("unavailable", str(error)) from None
