"""What the agent is asked, by whom, and within which bounds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent_core.slots import AuthoritySet

if TYPE_CHECKING:
    from agent_core.memory import Place


@dataclass(frozen=True)
class AgentMessage:
    text: str
    sender: str  # a principal
    authority: AuthoritySet  # from the sender's role
    place: "Place | None" = None  # without one, nothing is recalled or recorded
    speaker: str | None = None  # the sender's name, where several people share the conversation
    repos: frozenset[str] | None = None  # None: all of them
