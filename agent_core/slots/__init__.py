"""Decision points that can narrow a turn's authority and never widen it."""

from agent_core.slots.authority import Authority, AuthoritySet
from agent_core.slots.bundle import BundleError, PolicyIdentity, ResolvedBundle
from agent_core.slots.slot import Slot, SlotId, SlotObservation, SlotOutcome, decide_narrowed

__all__ = [
    "Authority",
    "AuthoritySet",
    "BundleError",
    "PolicyIdentity",
    "ResolvedBundle",
    "Slot",
    "SlotId",
    "SlotObservation",
    "SlotOutcome",
    "decide_narrowed",
]
