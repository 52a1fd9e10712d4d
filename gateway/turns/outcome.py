"""What a turn comes to."""

from dataclasses import dataclass, field

from agent_core.storage import Change


@dataclass(frozen=True)
class Outcome:
    reply: str
    change: Change = field(default_factory=Change)
    """Committed together with the reply, or not at all."""
    failed: bool = False
