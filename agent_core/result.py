"""How a turn ended."""

from dataclasses import dataclass, field
from enum import StrEnum

from agent_core.storage import Change


class Failure(StrEnum):
    MODEL = "model"  # no model could be reached, or each rejected the request
    EMPTY = "empty"  # the model said nothing that can be shown
    TIMEOUT = "timeout"
    REFUSED = "refused"  # by a policy, or by the provider's content filter
    CODE = "code"  # the repositories could not be opened
    BUDGET = "budget"  # the caller's meter refused a model call


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)


@dataclass(frozen=True)
class Citation:
    """Lines that an answer cites. `repo` is "" where there is no such file."""

    repo: str
    path: str
    ranges: tuple[tuple[int, int], ...]
    fault: str = ""  # why it is unverified, or "" for a true one
    url: str | None = None


@dataclass(frozen=True)
class AgentResult:
    """An answer, or a `failure` whose `detail` is safe to show. A failure has no text and no change."""

    text: str = ""
    change: Change = field(default_factory=Change)  # the history, for the caller to commit
    usage: Usage = Usage()
    rounds: int = 0  # calls to the model, the last one included and retries aside
    failure: Failure | None = None
    detail: str = ""
    citations: tuple[Citation, ...] = ()
