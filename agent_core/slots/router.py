"""`core/router`: the preset for a message."""

from collections.abc import Iterable, Sequence

from agent_core.slots.authority import AuthoritySet
from agent_core.slots.consult import Decision, consult, payload_of, policy_among
from agent_core.slots.slot import Slot, SlotId, SlotObservation, SlotOutcome


class PlatformRouter:
    """A chat's binding wins. Otherwise Feishu gets `lark`, and every other platform `chat`."""

    slot = SlotId("core/router")

    def decide(self, observation: SlotObservation) -> SlotOutcome:
        seen = payload_of(observation)
        preset = seen["bound"] or ("lark" if seen["platform"] == "feishu" else "chat")
        return SlotOutcome(observation.ceiling, {"preset": preset})


class _Route(Decision):
    preset: str


def choose_preset(
    slots: Iterable[Slot],
    *,
    platform: str,
    bound: str | None,
    candidates: Sequence[str],
    ceiling: AuthoritySet,
) -> str | None:
    """One of `candidates`, or None. A binding to any other preset is never swapped for a default."""
    payload = {"platform": platform, "bound": bound, "candidates": list(candidates)}
    route = consult(policy_among(slots, PlatformRouter()), ceiling, payload, _Route)
    return route.preset if route and route.preset in candidates else None
