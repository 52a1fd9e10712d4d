"""The adapters' `Admit`: passes a message through the gate and stores it, or stores its refusal."""

import asyncio
from dataclasses import dataclass

import structlog
from opentelemetry import propagate
from redis.exceptions import RedisError

from adapters.errors import NotStored
from adapters.messages import Destination, Inbound
from agent_core.storage import Change
from agent_core.tracing import span
from gateway.access.allowlist import Allowlist
from gateway.access.audit import Audit
from gateway.access.gate import Gate
from gateway.commands import is_control, is_stop
from gateway.commands.call import slash
from gateway.queue.jobs import Job, Lane, Notice, Turn, line_of
from gateway.queue.queue import Put, Queue
from gateway.settings.schema import Settings
from gateway.store.connection import Store
from gateway.telemetry.metrics import Metrics
from gateway.words import Problem, Words, literal, quoted

log = structlog.get_logger()

DEADLINE = 2
TOLD_SECONDS = 30 * 86_400


@dataclass(frozen=True)
class Intake:
    settings: Settings
    store: Store
    gate: Gate
    allowlist: Allowlist
    audit: Audit
    queue: Queue
    metrics: Metrics

    async def admit(self, message: Inbound) -> None:
        words, timer = Words.answering(message.text), self.metrics.store_seconds
        try:
            with (
                span("admit", {"menshen.turn": message.id}),
                timer.labels(message.destination.platform).time(),
            ):
                async with asyncio.timeout(DEADLINE):
                    store = self._accept if await self.gate.check(message) else self._refuse
                    if await store(message, words) in (Put.STORED, Put.DUPLICATE):
                        return
            cause = "the queue is full (MENSHEN_MAX_QUEUED_TURNS)"
        except (RedisError, TimeoutError) as error:
            cause = str(error) or "Redis did not answer in time"
        log.error("a message was not stored", turn=message.id, cause=cause)
        self.metrics.refusals.labels("not_stored").inc()
        raise NotStored(words("not_stored"))

    async def _accept(self, message: Inbound, words: Words) -> Put:
        if not (problem := objection(message, self.settings)):
            match await self.queue.put(message.id, [await self._job(message)], limited=True):
                case Put.TOO_FAST:
                    problem = Problem("too_fast", limit=self.settings.messages_per_minute)
                case Put.LINE_FULL:
                    problem = Problem("line_full", limit=self.settings.max_waiting_turns)
                case result:
                    return result
        notice = _notice(message, message.destination, words(problem.phrase, **problem.values))
        return await self._put_refusal(message, problem.phrase, [notice])

    async def _job(self, message: Inbound) -> Job:
        lane = Lane.CONTROL if is_control(message.text) else Lane.TURNS
        line, stops, trace = line_of(lane, message), None, dict[str, str]()
        if is_stop(message.text) and (running := await self.queue.running(line_of(Lane.TURNS, message))):
            # A line of its own: not even another command's slow reply holds it up.
            line, stops = f"stop:{running.id}", running.id
        propagate.inject(trace)
        owner, work = f"{lane}:{message.sender.principal}", Turn(message=message, stops=stops)
        return Job(id=message.id, lane=lane, line=line, owner=owner, work=work, trace=trace)

    async def _put_refusal(
        self, message: Inbound, reason: str, notices: list[Job], change: Change | None = None
    ) -> Put:
        result = await self.queue.put(message.id, notices, change, droppable=True)
        self.metrics.refusals.labels(reason).inc(result is Put.STORED)
        return result

    async def _refuse(self, message: Inbound, words: Words) -> Put:
        principal = message.sender.principal
        record = self.audit.activity("refusal", principal, chat=message.chat)
        told = self.allowlist.told_key(principal)
        if not await self.store.redis.exists(told):
            notices = [_notice(message, message.destination, words("stranger", principal=principal))]
            notices += await self._requests(message, words)
            once = Change((("SET", told, 1, "EX", TOLD_SECONDS),), expects={told: ""})
            result = await self._put_refusal(message, "stranger", notices, record + once)
            if result is not Put.CONFLICT:
                return result
        return await self._put_refusal(message, "stranger", [], record)

    async def _requests(self, message: Inbound, words: Words) -> list[Job]:
        """Ask the admins on the stranger's platform, or on the others if it has none."""
        sender = message.sender
        who = f"`{sender.principal}`" + (f" ({literal(sender.name[:80])})" if sender.name else "")
        who = words("from_outside", who=who) if sender.external else who
        people = (admin.principal.split(":", 1) for admin in await self.allowlist.admins())
        admins = [
            Destination(platform=kind, user=id) for kind, id in people if kind in self.settings.platforms
        ]
        requests = []
        for admin in [a for a in admins if a.platform == message.destination.platform] or admins:
            command = f"{slash(admin)}allow add {sender.principal}"
            text = words("access_request", who=who, chat=message.chat, command=command)
            requests.append(_notice(message, admin, text))
        return requests


def objection(message: Inbound, settings: Settings) -> Problem | None:
    """Why a message from an admitted person cannot be a turn, if it cannot."""
    if message.unsupported:
        return Problem("unsupported", kind=quoted(message.unsupported))
    if not message.text.strip():
        return Problem("empty", slash=slash(message.destination))
    if len(message.text) > settings.max_message_chars:
        return Problem("too_long", length=len(message.text), limit=settings.max_message_chars)
    return None


def _notice(cause: Inbound, destination: Destination, text: str) -> Job:
    """Each sender's notices have a line of their own, so that one person's flood drops no one else's."""
    line = f"notice:{cause.sender.principal}:{destination.user}"
    notice = Notice(destination=destination, text=text)
    id = f"{cause.id}:{destination.user}"
    return Job(id=id, lane=Lane.CONTROL, line=line, owner=f"notice:{destination.user}", work=notice)
