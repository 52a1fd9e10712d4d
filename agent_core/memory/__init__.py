"""Each user's memory, in three tiers. It reads Redis, and returns its writes for the caller to commit."""

from agent_core.memory.conversations import Due
from agent_core.memory.items import Item
from agent_core.memory.limits import MemoryLimits
from agent_core.memory.memory import FactTooLong, Memory, Recollection, Remembered
from agent_core.memory.privacy import Place
from agent_core.memory.slot import MemorySlot
from agent_core.memory.text import estimate_tokens

__all__ = [
    "Due",
    "FactTooLong",
    "Item",
    "Memory",
    "MemoryLimits",
    "MemorySlot",
    "Place",
    "Recollection",
    "Remembered",
    "estimate_tokens",
]
