"""What the model sees: as much of the history, the memories and the results as fits."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_core import to_json

from agent_core.loop.state import LoopState
from agent_core.memory import estimate_tokens
from agent_core.message import AgentMessage
from agent_core.prompts import paragraphs, quote
from agent_core.slots import AuthoritySet, Slot
from agent_core.slots.context import Sizes, select_context
from agent_core.transcript import Turn


class Window:
    def __init__(
        self,
        slot: Slot,
        ceiling: AuthoritySet,
        tokens: int,
        history: Sequence[Turn],
        memories: Sequence[str],
        message: AgentMessage,
    ) -> None:
        """`tokens` is the room beside the instructions and the tools. `history` is oldest first."""
        self._slot = slot
        self._ceiling = ceiling
        self._tokens = tokens
        self._memories = memories
        self._overheard, self.images = quote("earlier_messages", message.overheard), message.images
        self._whole = list(reversed(history))
        self._brief = [turn.brief() for turn in self._whole]
        self._whole_sizes = [_size(turn) for turn in self._whole]
        self._brief_sizes = [_size(turn) for turn in self._brief]

    def fit(self, state: LoopState) -> list[Turn]:
        """The turns to send, the running one last. Its question and its calls always stay."""
        results = [estimate_tokens(call.result or "") for call in reversed(state.turn.calls)]
        sizes = Sizes(
            room=max(
                0,
                self._tokens
                - estimate_tokens(state.preface + self._overheard)
                - _size(state.turn)
                + sum(results),
            ),
            memories=[estimate_tokens(memory) for memory in self._memories],
            brief_turns=[*self._brief_sizes],
            whole_turns=[*self._whole_sizes],
            results=results,
        )
        count = len(results)
        chosen = select_context(self._slot, self._ceiling, sizes)
        history = (self._whole[: chosen.whole_turns] + self._brief[chosen.whole_turns :])[: chosen.turns]
        state.results_removed = max(0, count - chosen.results)
        # Memories and others' words join a copy of the question, and so never reach the stored turn.
        recalled = quote("recalled_memories", self._memories[: chosen.memories])
        question = paragraphs(state.preface, recalled, self._overheard, state.turn.question)
        running = replace(state.turn.without_results(state.results_removed), question=question)
        return [*reversed(history), running]

    def shrink(self, rejected: Sequence[Turn]) -> None:
        """The model has less room than was thought: aim for half of what it rejected."""
        self._tokens = sum(map(_size, rejected)) // 2


def _size(turn: Turn) -> int:
    texts = [turn.question]
    for each in turn.rounds:
        texts += [each.text, each.note, *each.reasoning.values()]
    for call in turn.calls:
        texts += [call.name, to_json(call.arguments).decode(), call.result or ""]
    return sum(map(estimate_tokens, texts))
