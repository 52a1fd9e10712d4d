"""Takes one claimed job to its end: run, commit, deliver, finish. A takeover skips what is done."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import structlog
from opentelemetry import propagate

from adapters.delivery import deliver
from adapters.errors import PermanentError
from adapters.ports import Outlet
from agent_core.memory import Memory
from agent_core.model.meter import metered
from agent_core.storage import Change
from agent_core.tracing import span
from gateway.budgets import Budgets, Tab
from gateway.queue.jobs import DeadLetter, Job, Notice, Summary, Turn
from gateway.queue.lease import Lease, LeasedReply, Stopped
from gateway.store.connection import attempts
from gateway.telemetry.metrics import Metrics
from gateway.turns.outcome import Outcome
from gateway.turns.responder import Responder
from gateway.words import Words

log = structlog.get_logger()

# A job that kills its worker takes its neighbours down too. So after its free attempts a job is a
# suspect: a worker runs one suspect at a time, and only those runs count towards giving up.
FREE_ATTEMPTS, SOLO_ATTEMPTS = 3, 2
SEND_ATTEMPTS = 8


@dataclass(frozen=True)
class Runner:
    responder: Responder
    memory: Memory
    budgets: Budgets
    outlets: Mapping[str, Outlet]
    metrics: Metrics
    delivery_seconds: float
    _solo: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run(self, lease: Lease) -> None:
        job, began = lease.job, time.monotonic()
        self.metrics.takeovers.inc(lease.attempt > 1)
        attributes: dict[str, str | int] = {"menshen.turn": job.id, "menshen.attempt": lease.attempt}
        with span(job.work.kind, attributes, propagate.extract(job.trace) if job.trace else None):
            if lease.reply is None:
                await self._answer(lease)
            outcome = lease.recall("outcome") or "answered"
            letter = None
            if outcome == "dead":
                letter = DeadLetter(job=job, cause="it kept failing, or its worker kept dying")
            try:
                await self._deliver(lease)
            except PermanentError as error:
                letter = letter or DeadLetter(job=job, cause=str(error), answer=lease.reply)
            await lease.finish(letter)
        self._report(job, outcome, letter, time.monotonic() - began)

    async def _answer(self, lease: Lease) -> None:
        work = lease.job.work
        tab = Tab(
            self.budgets, work.message.sender.principal if isinstance(work, Turn) else None, lease.apply
        )
        try:
            async for _ in attempts():
                async with lease.stoppable():
                    with metered(tab):
                        outcome = await self._attempt(lease)
                if outcome is None:
                    return await self._end(lease, "dead", "gave_up", tab.balance())
                lease.note("outcome", "failed" if outcome.failed else "answered")
                if await lease.commit(outcome.reply, outcome.change + tab.balance()):
                    return None
        except Stopped:
            await self._end(lease, "stopped", "stopped", tab.balance())

    async def _attempt(self, lease: Lease) -> Outcome | None:
        """None once the job has had all of its attempts."""
        if lease.attempt <= FREE_ATTEMPTS:
            return await self._work(lease.job.work)
        async with self._solo:
            return await self._work(lease.job.work) if await lease.tally("solo") <= SOLO_ATTEMPTS else None

    async def _work(self, work: Turn | Notice | Summary) -> Outcome:
        match work:
            case Turn():
                return await self.responder.respond(work)
            case Notice():
                return Outcome(work.text)
            case Summary():
                return Outcome("", await self.memory.consolidate(work.conversation))

    async def _end(self, lease: Lease, outcome: str, phrase: str, change: Change) -> None:
        """Commit a word to the user in place of an answer."""
        work = lease.job.work
        lease.note("outcome", outcome)
        reply = Words.answering(work.message.text)(phrase) if isinstance(work, Turn) else ""
        await lease.commit(reply, change, stoppable=False)

    async def _deliver(self, lease: Lease) -> None:
        if isinstance(work := lease.job.work, Summary) or not lease.reply:
            return
        platform = work.destination.platform
        if platform not in self.outlets:
            raise PermanentError(f"the worker had no settings for {platform}")
        if lease.attempt > FREE_ATTEMPTS and await lease.tally("sending") > SEND_ATTEMPTS:
            raise PermanentError("sending it kept failing, or its worker kept dying")
        with span("deliver", {"menshen.platform": platform}):
            await deliver(
                self.outlets[platform],
                LeasedReply(lease, platform),
                work.destination,
                lease.reply,
                name=lease.job.id,
                patience=self.delivery_seconds,
            )

    def _report(self, job: Job, outcome: str, letter: DeadLetter | None, seconds: float) -> None:
        if letter:
            log.error("the job went to the dead letters", cause=letter.cause)
        else:
            log.info("the job is done", kind=job.work.kind, outcome=outcome, seconds=round(seconds, 3))
        if isinstance(job.work, Turn):
            platform = job.work.destination.platform
            self.metrics.turns.labels(platform, "dead" if letter else outcome).inc()
            self.metrics.turn_seconds.labels(platform).observe(seconds)
            self.metrics.reply_seconds.labels(platform).observe(
                max(0, time.time() - job.work.message.sent_at)
            )
