"""What comes with a question: its attachments, and what was said before it. Each has a budget."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

import filetype

from adapters.errors import Unreadable
from adapters.messages import Attachment, Said
from adapters.ports import Reader
from agent_core.transcript import Image
from gateway.commands.call import Call
from gateway.files import BadFile, as_text
from gateway.words import literal, quoted

MAX_ATTACHMENTS = 5
FILE_CHARACTERS = 32_000  # for all of a message's files together
EARLIER_CHARACTERS, ONE_MESSAGE_CHARACTERS = 12_000, 3000
EARLIER_SECONDS = 10
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass
class Surroundings:
    files: list[str] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    overheard: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """For the person who asked: what could not be read, or not in full."""


async def gather(call: Call) -> Surroundings:
    message, found = call.message, Surroundings()
    if not (reader := call.services.readers.get(message.destination.platform)):
        return found
    if message.follows:
        earlier = await _earlier(call, reader, found)
        theirs = [attachment for said in earlier for attachment in said.attachments]
        found.overheard = _newest_within_budget(earlier) + await _read(call, reader, theirs, found)
    found.files = await _read(call, reader, message.attachments, found)
    return found


async def _earlier(call: Call, reader: Reader, found: Surroundings) -> list[Said]:
    try:
        async with asyncio.timeout(EARLIER_SECONDS):
            return await reader.earlier(call.message)
    except (Unreadable, TimeoutError) as error:
        cause = error if isinstance(error, Unreadable) else Unreadable("unavailable", "timeout")
        found.notes.append(call.say("earlier_unread", cause=_why(call, cause)))
        return []


def _newest_within_budget(earlier: Sequence[Said]) -> list[str]:
    """The first always stays, since it says what the thread is about."""
    lines = [f"{said.speaker}: {_clipped(said.text, ONE_MESSAGE_CHARACTERS)}" for said in earlier]
    kept: list[str] = []
    room = EARLIER_CHARACTERS - sum(map(len, lines[:1]))
    for line in reversed(lines[1:]):
        if (room := room - len(line)) < 0:
            kept.append("[…]")
            break
        kept.append(line)
    return lines[:1] + kept[::-1]


async def _read(
    call: Call, reader: Reader, attachments: Sequence[Attachment], found: Surroundings
) -> list[str]:
    """The texts. Images, and notes on what is neither, go to `found`."""
    if len(attachments) > MAX_ATTACHMENTS:
        found.notes.append(call.say("too_many_files", limit=MAX_ATTACHMENTS))
    texts = []
    for attachment in (attachments := attachments[:MAX_ATTACHMENTS]):
        name, room = quoted(attachment.name), FILE_CHARACTERS // len(attachments)
        try:
            content = await reader.download(attachment, call.services.settings.max_attachment_bytes)
        except Unreadable as error:
            found.notes.append(call.say("file_unread", name=name, cause=_why(call, error)))
            continue
        if (kind := filetype.guess_mime(content)) in IMAGE_TYPES:
            found.images.append(Image(kind, content))
        elif (text := await asyncio.to_thread(_as_text, content)) is None:
            found.notes.append(call.say("file_unread", name=name, cause=call.say("unread_not_text")))
        else:
            texts.append(f"{attachment.name[:200]}:\n{_clipped(text, room)}")
            found.notes += [call.say("file_cut", name=name, limit=room)] * (len(text) > room)
    return texts


def _as_text(content: bytes) -> str | None:
    try:
        return as_text(content, "")
    except BadFile:
        return None


def _clipped(text: str, room: int) -> str:
    """Mostly the end, which is where a log says what went wrong."""
    if len(text) <= room:
        return text
    return f"{text[: room // 4]}\n[… {len(text) - room} characters left out …]\n{text[room // 4 - room :]}"


def _why(call: Call, error: Unreadable) -> str:
    limit = call.services.settings.max_attachment_bytes
    return call.say(f"unread_{error.cause}", detail=literal(error.detail), limit=limit)
