"""Sends a reply's parts in order, each once, through passing errors and across a takeover."""

import asyncio
import hashlib
import random
import time

import structlog

from adapters.errors import PassingError, PermanentError
from adapters.messages import Destination, Part
from adapters.ports import Outlet, ReplyStore

log = structlog.get_logger()

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
# Cutting a long text takes long enough to hold up other turns; a short one is not worth a thread.
LONG_TEXT = 2000


async def deliver(
    outlet: Outlet, store: ReplyStore, destination: Destination, markdown: str, *, name: str, patience: float
) -> None:
    """Send the reply called `name`. Raises `PermanentError` if refused, or after `patience` seconds."""
    deadline = time.monotonic() + patience
    stem = hashlib.sha256(name.encode()).hexdigest()[:32]
    if len(markdown) > LONG_TEXT:
        pieces = await asyncio.to_thread(outlet.split, markdown, destination)
    else:
        pieces = outlet.split(markdown, destination)
    for index, piece in enumerate(pieces):
        part = Part(key=f"{stem}-{index}", index=index, markdown=piece)
        if not store.is_sent(part):
            await store.sent(part, await _send(outlet, store, destination, part, deadline))


async def _send(
    outlet: Outlet, store: ReplyStore, destination: Destination, part: Part, deadline: float
) -> str:
    pause, cause = FIRST_PAUSE, "the platform asked to wait"
    unsure_since = store.attempted_at(part)
    while True:
        sending = False
        try:
            if unsure_since and (found := await outlet.find(part, destination, unsure_since)) is not None:
                return found
            unsure_since = None
            if not (wait := await store.begin(part)):
                sending = True
                return await outlet.send(part, destination)
        except PassingError as error:
            cause = str(error)
            log.warning("a send failed and will be retried", cause=cause)
            if error.retry_after is None:
                unsure_since = store.attempted_at(part) if sending else unsure_since
                wait, pause = pause * random.uniform(1, 1.5), min(pause * 2, LONGEST_PAUSE)
            else:
                wait = max(error.retry_after, FIRST_PAUSE)
                await store.back_off(wait)
        if time.monotonic() + wait > deadline:
            raise PermanentError(f"not delivered in time: {cause}")
        await asyncio.sleep(wait)
