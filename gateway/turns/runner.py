"""Takes one claimed job to its end: run, commit, deliver, finish. A takeover skips what is done."""

import time
from collections.abc import Mapping

import structlog

from adapters.delivery import deliver
from adapters.errors import PermanentError
from adapters.ports import Outlet
from agent_core.memory import Memory
from agent_core.storage import Change
from gateway.queue.jobs import Notice, Summary, Turn
from gateway.queue.lease import Lease, LeasedReply
from gateway.store.connection import attempts
from gateway.turns.outcome import Outcome
from gateway.turns.responder import Responder
from gateway.words import Words

log = structlog.get_logger()

MAX_ATTEMPTS = 5


class Runner:
    def __init__(
        self, responder: Responder, memory: Memory, outlets: Mapping[str, Outlet], delivery_seconds: float
    ) -> None:
        self._responder, self._memory, self._outlets = responder, memory, outlets
        self._delivery_seconds = delivery_seconds

    async def run(self, lease: Lease) -> None:
        began, failure = time.monotonic(), None
        if lease.attempt > MAX_ATTEMPTS:
            failure = f"it failed, or its worker died, {MAX_ATTEMPTS} times"
            await self._give_up(lease)
        elif lease.reply is None:
            async for _ in attempts():
                outcome = await self._work(lease.job.work)
                if await lease.commit(outcome.reply, outcome.change):
                    break
        # Sending gets attempts of its own, so that the user hears of a failure, but not endless ones.
        if lease.attempt <= 2 * MAX_ATTEMPTS:
            try:
                await self._deliver(lease)
            except PermanentError as error:
                failure = str(error)
        await lease.finish(failure)
        if failure:
            log.error("the job went to the dead letters", cause=failure)
        else:
            log.info("the job is done", kind=lease.job.work.kind, seconds=round(time.monotonic() - began, 3))

    async def _work(self, work: Turn | Notice | Summary) -> Outcome:
        match work:
            case Turn():
                return await self._responder.respond(work.message)
            case Notice():
                return Outcome(work.text)
            case Summary():
                return Outcome("", await self._memory.consolidate(work.conversation))

    async def _give_up(self, lease: Lease) -> None:
        if isinstance(work := lease.job.work, Turn) and lease.reply is None:
            await lease.commit(Words.answering(work.message.text)("gave_up"), Change())

    async def _deliver(self, lease: Lease) -> None:
        if isinstance(work := lease.job.work, Summary) or not lease.reply:
            return
        platform = work.destination.platform
        if platform not in self._outlets:
            raise PermanentError(f"this worker has no settings for {platform}")
        await deliver(
            self._outlets[platform],
            LeasedReply(lease, platform),
            work.destination,
            lease.reply,
            name=lease.job.id,
            patience=self._delivery_seconds,
        )
