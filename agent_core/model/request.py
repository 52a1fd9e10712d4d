"""Which model to call, and what to ask of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic_core import to_json

from agent_core.tools import Tool
from agent_core.transcript import Turn


@dataclass(frozen=True)
class ModelSpec:
    name: str  # provider:name, as Pydantic AI spells it
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Request:
    instructions: str
    turns: Sequence[Turn]  # oldest first; the last is the running one
    max_tokens: int  # reasoning aside
    tools: Sequence[Tool] = ()
    temperature: float | None = None
    purpose: str = "answer"

    @property
    def prompt_bytes(self) -> int:
        """About the prompt's size in UTF-8."""
        return len(to_json([self.instructions, self.turns, [tool.text for tool in self.tools]]))
