"""All that a loop knows of its own work."""

from collections import Counter
from dataclasses import dataclass, field

from agent_core.transcript import Turn


@dataclass
class LoopState:
    """Plain data. A loop that is given a stored copy runs the calls that lack a result, and goes on."""

    turn: Turn
    preface: str = ""  # what the capabilities put before the question
    findings: list[str] = field(default_factory=list)  # pinned by the model
    evidence: list[str] = field(default_factory=list)  # the files that it has read
    crashes: Counter[str] = field(default_factory=Counter)  # by tool
    draft: int | None = None  # the round whose answer was sent back for repair
    results_removed: int = 0  # from the latest prompt, for lack of room
