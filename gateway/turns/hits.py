"""The two ways to answer a question: by the agent, or with search hits where there is no model."""

import re
from typing import TYPE_CHECKING, Protocol

from agent_core.code import Codebase, CodeError, Hit, Snapshot
from agent_core.message import AgentMessage
from agent_core.slots.router import choose_preset
from gateway.commands.call import Call
from gateway.turns.outcome import Outcome
from gateway.words import code, code_block, literal

if TYPE_CHECKING:
    from agent_core.factory import AgentFactory

HITS, LONGEST_LINE = 5, 200
MENTION = re.compile(r"@(\w+:[\w-]+)")


class Answerer(Protocol):
    async def answer(self, call: Call, bound_preset: str | None) -> Outcome: ...


class AgentAnswerer:
    def __init__(self, factory: "AgentFactory") -> None:
        self._factory = factory

    async def answer(self, call: Call, bound_preset: str | None) -> Outcome:
        message, authority = call.message, call.admission.authority
        preset = choose_preset(
            (),
            platform=message.destination.platform,
            bound=bound_preset,
            candidates=self._factory.preset_names,
            ceiling=authority,
        )
        if preset is None:
            return Outcome(call.say("no_preset"), failed=True)
        sender = message.sender
        question = AgentMessage(
            text=MENTION.sub(lambda found: f"@{message.names.get(found[1], found[1])}", message.text),
            sender=sender.principal,
            authority=authority,
            place=call.place,
            speaker=None if message.private else _speaker(sender.principal, sender.name),
            repos=call.place.repos,
        )
        runtime = self._factory.create_runtime(preset, {"allowed_senders": call.admission.senders})
        result = await runtime.execute(question)
        if result.failure:
            reply = call.say(f"failure_{result.failure}", detail=literal(result.detail))
            return Outcome(reply, result.change, failed=True)
        return Outcome(result.text, result.change)


def _speaker(principal: str, name: str | None) -> str:
    """Anyone can take another's display name, so the principal always stands beside it."""
    return f"{name} ({principal})" if name else principal


class SearchAnswerer:
    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase

    async def answer(self, call: Call, bound_preset: str | None) -> Outcome:
        query = call.message.text
        try:
            snapshot = await self._codebase.snapshot(call.place.repos)
            hits = await snapshot.search(query, limit=HITS)
        except CodeError as error:
            return Outcome(call.say("failure_code", detail=literal(str(error))), failed=True)
        shown = [_show(rank, hit.excerpt(query), snapshot) for rank, hit in enumerate(hits, 1)]
        return Outcome("\n\n".join([call.say("no_model" if hits else "no_hits"), *shown]))


def _show(rank: int, hit: Hit, snapshot: Snapshot) -> str:
    citation = code(f"{hit.path}:{hit.start_line}-{hit.end_line}")
    if url := snapshot.select(hit.repo)[0].link(hit.path, hit.start_line, hit.end_line):
        citation = f"[{citation}]({url})"
    repo = f" ({literal(hit.repo)})" if len(snapshot.commits) > 1 else ""
    lines = (
        line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}…" for line in hit.text.split("\n")
    )
    excerpt = code_block("\n".join(lines).rstrip())
    return f"**{rank}.** {citation}{repo}\n\n{excerpt}"
