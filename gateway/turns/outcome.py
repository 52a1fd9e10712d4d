"""What a turn comes to."""

from dataclasses import dataclass, field

from adapters.messages import Button
from agent_core.storage import Change
from gateway.queue.jobs import Job


@dataclass(frozen=True)
class Outcome:
    reply: str
    change: Change = field(default_factory=Change)
    """Committed together with the reply, or not at all."""
    failed: bool = False
    buttons: tuple[Button, ...] = ()
    vouched: frozenset[str] = frozenset()
    """The addresses of the checked citations."""
    jobs: tuple[Job, ...] = ()
    """Queued by the same commit."""
