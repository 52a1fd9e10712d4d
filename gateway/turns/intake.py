"""The adapters' `Admit`: passes a message through the gate and stores it, or stores its refusal."""

import asyncio

import structlog
from redis.exceptions import RedisError

from adapters.errors import NotStored
from adapters.messages import Destination, Inbound
from agent_core.storage import Change
from gateway.access.allowlist import Allowlist
from gateway.access.audit import Audit
from gateway.access.gate import Gate
from gateway.commands import is_control
from gateway.commands.call import slash
from gateway.queue.jobs import Job, Lane, Notice, Turn
from gateway.queue.queue import Put, Queue
from gateway.settings.schema import Settings
from gateway.store.connection import Store
from gateway.words import Words, literal, quoted

log = structlog.get_logger()

DEADLINE = 2
TOLD_SECONDS = 30 * 86_400


class Intake:
    def __init__(
        self, settings: Settings, store: Store, gate: Gate, allowlist: Allowlist, audit: Audit, queue: Queue
    ) -> None:
        self._settings, self._store, self._queue = settings, store, queue
        self._gate, self._allowlist, self._audit = gate, allowlist, audit

    async def admit(self, message: Inbound) -> None:
        words = Words.answering(message.text)
        try:
            async with asyncio.timeout(DEADLINE):
                store = self._accept if await self._gate.check(message) else self._refuse
                if await store(message, words) in (Put.STORED, Put.DUPLICATE):
                    return
                cause = "the queue is full (MENSHEN_MAX_QUEUED_TURNS)"
        except (RedisError, TimeoutError) as error:
            cause = str(error) or "Redis did not answer in time"
        log.error("a message was not stored", turn=message.id, cause=cause)
        raise NotStored(words("not_stored"))

    async def _accept(self, message: Inbound, words: Words) -> Put:
        if not (reply := objection(message, self._settings)):
            lane = Lane.CONTROL if is_control(message.text) else Lane.TURNS
            line, owner = f"{lane}:{message.conversation}", f"{lane}:{message.sender.principal}"
            job = Job(id=message.id, lane=lane, line=line, owner=owner, work=Turn(message=message))
            match await self._queue.put(message.id, [job], limited=True):
                case Put.TOO_FAST:
                    reply = words("too_fast", limit=self._settings.messages_per_minute)
                case Put.LINE_FULL:
                    reply = words("line_full", limit=self._settings.max_waiting_turns)
                case result:
                    return result
        return await self._queue.put(message.id, [_notice(message, message.destination, reply)])

    async def _refuse(self, message: Inbound, words: Words) -> Put:
        principal = message.sender.principal
        record = self._audit.activity("refusal", principal, chat=message.chat)
        told = self._allowlist.told_key(principal)
        if not await self._store.redis.exists(told):
            notices = [_notice(message, message.destination, words("stranger", principal=principal))]
            notices += await self._requests(message, words)
            once = Change((("SET", told, 1, "EX", TOLD_SECONDS),), expects={told: ""})
            if (result := await self._queue.put(message.id, notices, record + once)) is not Put.CONFLICT:
                return result
        return await self._queue.put(message.id, [], record)

    async def _requests(self, message: Inbound, words: Words) -> list[Job]:
        """Ask the admins on the stranger's platform, or on the others if it has none."""
        sender = message.sender
        who = f"`{sender.principal}`" + (f" ({literal(sender.name[:80])})" if sender.name else "")
        who = words("from_outside", who=who) if sender.external else who
        people = (admin.principal.split(":", 1) for admin in await self._allowlist.admins())
        admins = [
            Destination(platform=kind, user=id) for kind, id in people if kind in self._settings.platforms
        ]
        requests = []
        for admin in [a for a in admins if a.platform == message.destination.platform] or admins:
            command = f"{slash(admin)}allow add {sender.principal}"
            text = words("access_request", who=who, chat=message.chat, command=command)
            requests.append(_notice(message, admin, text))
        return requests


def objection(message: Inbound, settings: Settings) -> str | None:
    """Why a message from an admitted person cannot be a turn, if it cannot."""
    words = Words.answering(message.text)
    if message.unsupported:
        return words("unsupported", kind=quoted(message.unsupported))
    if not message.text.strip():
        return words("empty", slash=slash(message.destination))
    if len(message.text) > settings.max_message_chars:
        return words("too_long", length=len(message.text), limit=settings.max_message_chars)
    return None


def _notice(cause: Inbound, destination: Destination, text: str) -> Job:
    """Each sender's notices have a line of their own, so that one person's flood drops no one else's."""
    line = f"notice:{cause.sender.principal}:{destination.user}"
    notice = Notice(destination=destination, text=text)
    id = f"{cause.id}:{destination.user}"
    return Job(id=id, lane=Lane.CONTROL, line=line, owner=f"notice:{destination.user}", work=notice)
