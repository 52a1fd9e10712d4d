"""`ask` and `chat`. Their turns pass the gate like any other, and run in this process, not in the queue."""

import asyncio
import sys
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

import typer

from adapters.local import Terminal
from agent_core.storage import Change
from gateway.access.gate import Gate
from gateway.assembly import Answering, Base, open_answering, open_base
from gateway.cli.process import local_principal, prepare, run
from gateway.settings.schema import Settings
from gateway.store.connection import attempts
from gateway.turns.intake import objection
from gateway.turns.outcome import Outcome


@dataclass(frozen=True)
class LocalChat:
    base: Base
    answering: Answering
    terminal: Terminal

    async def turn(self, text: str) -> Outcome:
        message = self.terminal.message(text)
        if reply := objection(message, self.base.settings):
            outcome = Outcome(reply, failed=True)
        else:
            async for _ in attempts():
                outcome = await self.answering.responder.respond(message)
                if await outcome.change.apply(self.base.store.redis):
                    break
        self.terminal.show(outcome.reply)
        return outcome

    async def summarise(self) -> None:
        """What a server would do in the background, since there may be none."""

        async def plan() -> Change:
            return await self.answering.memory.consolidate(self.terminal.conversation)

        await self.base.store.update(plan)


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
