"""A resolved bundle: which policy governs which slot, by identity alone."""

import re
from dataclasses import dataclass

from agent_core.slots.slot import SlotId

MAX_POLICIES = 128


class BundleError(ValueError):
    """The bundle is refused whole. This is never the same as there being none."""


def is_stored_name(text: str) -> bool:
    """The wider grammar of names in a bundle. Every `SlotId` is one."""
    return len(text) <= 128 and bool(re.fullmatch(r"[a-z0-9_.-]+(/[a-z0-9_.-]+)*", text))


def _check_digest(digest: str) -> None:
    if not re.fullmatch(r"[0-9a-f]{64}", digest):
        raise BundleError("a digest is 64 lower-case hex digits")


@dataclass(frozen=True)
class PolicyIdentity:
    slot: SlotId
    policy_id: str
    version: str
    digest: str

    def __post_init__(self) -> None:
        _check_digest(self.digest)


@dataclass(frozen=True)
class ResolvedBundle:
    bundle_id: str
    digest: str
    policies: tuple[PolicyIdentity, ...]

    def __post_init__(self) -> None:
        _check_digest(self.digest)
        slots = [policy.slot for policy in self.policies]
        if len(slots) > MAX_POLICIES:
            raise BundleError(f"it has {len(slots)} policies, and {MAX_POLICIES} is the limit")
        if twice := next((slot for slot in slots if slots.count(slot) > 1), None):
            raise BundleError(f"the slot {twice} is named twice")

    def governs(self, slot: SlotId) -> bool:
        return self.policy_for(slot) is not None

    def policy_for(self, slot: SlotId) -> PolicyIdentity | None:
        return next((policy for policy in self.policies if policy.slot == slot), None)
