"""What the team knows about its code: proposed by the agent, approved by a person, tied to lines."""

from agent_core.knowledge.entry import Anchor, Content, Entry, KnowledgeError, Proposal, State
from agent_core.knowledge.store import Knowledge

__all__ = ["Anchor", "Content", "Entry", "Knowledge", "KnowledgeError", "Proposal", "State"]
