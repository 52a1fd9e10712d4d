"""How much memory holds, for how long, and how long it waits for the model."""

import math
from dataclasses import asdict, dataclass

DAY = 86_400


@dataclass(frozen=True)
class MemoryLimits:
    working_turns: int = 20
    """The recent turns that a conversation keeps whole."""
    working_days: float = 7
    """How long a turn is kept."""
    waiting_turns: int = 200
    """The turns of a conversation that may wait for a summary."""
    idle_seconds: float = 1800
    """The silence after which a conversation is summarised."""
    max_episodes: int = 50
    """The summaries kept for a user."""
    episode_days: float = 90
    """How long a summary is kept."""
    max_facts: int = 100
    """The facts kept for a user."""
    fact_days: float = 365
    """How long a fact is kept after it was last stated."""
    fact_characters: int = 500
    """The longest fact."""
    remember_seconds: float = 3
    """How long the model gets to say which facts a newly stated one replaces."""
    summary_seconds: float = 60
    """How long the model gets for a summary."""
    summary_attempts: int = 3
    """How often a summary is tried, before the user's questions stand in for it."""
    retry_seconds: float = 60
    """The wait after a failed summary, multiplied by the number of failures."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 < value < math.inf:
                raise ValueError(f"{name} must be a positive number, not {value}")
        if self.waiting_turns <= self.working_turns:
            raise ValueError("waiting_turns must exceed working_turns, or turns would be lost unsummarised")
        if self.idle_seconds >= self.working_days * DAY:
            raise ValueError("idle_seconds must be shorter than working_days, or turns would expire first")
