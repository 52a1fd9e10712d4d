"""What is wrong with a draft, in the words that send it back to the model."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from agent_core.citations.checking import Checked, Checker
from agent_core.citations.evidence import shown_lines
from agent_core.citations.finding import code_blocks
from agent_core.prompts import paragraphs, quote
from agent_core.slots import AuthoritySet, Slot
from agent_core.slots.verifier import choose_scrutiny
from agent_core.transcript import Turn

MAX_FAULTS = 20
REPAIR = (
    "Your answer has not been sent, because of these faults. Read the lines that you need, or correct or "
    "drop what they do not support. Then give the whole answer again, without mentioning this check. "
    "You have one try."
)


@dataclass(frozen=True)
class Review:
    checker: Checker
    slot: Slot
    ceiling: AuthoritySet

    async def objection(self, turn: Turn, seconds_left: float) -> str:
        """Empty if the turn's last round may stand."""
        checked = await self.checker.check(turn.rounds[-1].text)
        faults = [f"{written.text}: {citation.fault}" for written, citation, _ in checked if citation.fault]
        facts = {
            "citations": len(checked),
            "false_citations": len(faults),
            "tool_calls": len(turn.calls),
            "seconds_left": round(seconds_left),
        }
        scrutiny = choose_scrutiny(self.slot, self.ceiling, list(CHECKS), facts)
        if not scrutiny.repair:
            return ""
        for name in scrutiny.checks:
            faults += await asyncio.to_thread(list, CHECKS[name](turn, checked))
        return paragraphs(REPAIR, quote("faults", [*dict.fromkeys(faults)][:MAX_FAULTS])) if faults else ""


def _quotations(turn: Turn, checked: Sequence[Checked]) -> Iterator[str]:
    """A code block right after a true citation should come from that file."""
    answer = turn.rounds[-1].text
    lines = answer.split("\n")
    true = {answer.count("\n", 0, each.written.span[0]): each for each in checked if not each.citation.fault}
    for _, block in code_blocks(answer):
        if cited := true.get(block.start - 1) or true.get(block.start - 2):
            source = "\n".join(cited.lines)
            quoted = [lines[n].strip() for n in block[1:-1]]
            if foreign := [line for line in quoted if line not in source and "..." not in line]:
                yield (
                    f"The code after {cited.written.text} has a line that the file lacks: "
                    f"{foreign[0][:120]!r}. Quote it exactly, or say that it is your proposal"
                )


def _coverage(turn: Turn, checked: Sequence[Checked]) -> Iterator[str]:
    if not checked and any(shown_lines([turn]).values()):
        yield "You read code, and the answer cites none of it"


CHECKS: dict[str, Callable[[Turn, Sequence[Checked]], Iterator[str]]] = {
    "quotations": _quotations,
    "coverage": _coverage,
}
