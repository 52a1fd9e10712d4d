"""`ask` and `chat`. Their turns pass the gate like any other, and run in this process, not in the queue."""

import asyncio
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

import typer

from adapters.local import Terminal
from agent_core.model.meter import metered
from gateway.access.gate import Gate
from gateway.assembly import Answering, Base, open_answering, open_base
from gateway.budgets import Tab
from gateway.cli.process import local_principal, prepare, run
from gateway.queue.jobs import Turn
from gateway.settings.schema import Settings
from gateway.store.connection import attempts
from gateway.turns.intake import objection
from gateway.turns.outcome import Outcome
from gateway.words import Words


@dataclass(frozen=True)
class LocalChat:
    base: Base
    answering: Answering
    terminal: Terminal

    async def turn(self, text: str) -> Outcome:
        message = self.terminal.message(text)
        if problem := objection(message, self.base.settings):
            outcome = Outcome(Words.answering(text)(problem.phrase, **problem.values), failed=True)
        else:
            respond = self.answering.responder.respond
            outcome = await self._commit(message.sender.principal, lambda: respond(Turn(message=message)))
        self.terminal.show(outcome.reply)
        return outcome

    async def summarise(self) -> None:
        """What a server would do in the background, since there may be none."""

        async def work() -> Outcome:
            return Outcome("", await self.answering.memory.consolidate(self.terminal.conversation))

        await self._commit(None, work)

    async def _commit(self, user: str | None, work: Callable[[], Awaitable[Outcome]]) -> Outcome:
        redis = self.base.store.redis
        tab = Tab(self.base.budgets, user, lambda change: change.apply(redis))
        async for _ in attempts():
            with metered(tab):
                outcome = await work()
            if await (outcome.change + tab.balance()).apply(redis):
                break
        return outcome


@asynccontextmanager
async def open_chat(settings: Settings, conversation: str) -> AsyncIterator[LocalChat]:
    me = local_principal()
    async with open_base(settings) as base, open_answering(base, Gate(base.allowlist, owner=me)) as answering:
        yield LocalChat(base, answering, Terminal(me, conversation))


def ask(
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="A question, or a chat command.")],
) -> None:
    """Ask one question, in a conversation of its own."""
    settings = prepare()

    async def once() -> Outcome:
        async with open_chat(settings, uuid.uuid4().hex) as local:
            return await local.turn(" ".join(text))

    if run(once()).failed:
        raise typer.Exit(1)


def chat() -> None:
    """Chat at the terminal, carrying on from last time."""
    settings = prepare()

    async def converse() -> None:
        async with open_chat(settings, "chat") as local:
            if sys.stdin.isatty():
                local.terminal.show(
                    "Ask about the code. `/help` lists the commands, and Ctrl-D ends the chat."
                )
            summary = asyncio.create_task(local.summarise())
            try:
                while (line := await local.terminal.read()) is not None:
                    if line.strip():
                        await local.turn(line)
                    if summary.done():
                        summary.result()
                        summary = asyncio.create_task(local.summarise())
            finally:
                summary.cancel()  # It stays due, for next time.

    run(converse())
