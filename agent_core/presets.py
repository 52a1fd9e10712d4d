"""Agents as data: capabilities, a strategy and policies, under a name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from agent_core.policies import BudgetPolicy, Policy, SafetyPolicy
from agent_core.prompts import read_prompt
from agent_core.slots import Authority, AuthoritySet
from agent_core.strategies import StrategySpec

Overrides = Mapping[str, Any]
PolicySpec = Policy | Callable[[Overrides], Policy]


@dataclass(frozen=True)
class Persona:
    soul: str = read_prompt("SOUL")
    instructions: str = ""  # a team's own, after the soul


@dataclass(frozen=True)
class MemoryUse:
    enabled: bool = True
    tokens: int = 1500  # of recalled memories


@dataclass(frozen=True)
class Preset:
    capabilities: Sequence[str]
    strategy: StrategySpec = "single"
    policies: Sequence[PolicySpec] = ()
    persona: Persona = Persona()
    memory: MemoryUse = MemoryUse()
    # A turn's ceiling is this, intersected with its sender's role. It must hold `entry` to start.
    authority: AuthoritySet = field(default=AuthoritySet([Authority.READ_ONLY, Authority.REVERSIBLE_LOCAL]))
    entry: Authority = Authority.READ_ONLY


def _listed_senders(overrides: Overrides) -> SafetyPolicy:
    return SafetyPolicy(allowed_senders=overrides.get("allowed_senders", frozenset()))


PRESETS: Mapping[str, Preset] = MappingProxyType(
    {
        "chat": Preset(
            capabilities=("conversation", "code_analysis"),
            policies=(BudgetPolicy(max_iterations=8, timeout=120, temperature=0.7, max_tokens=4096),),
        ),
        "lark": Preset(
            capabilities=("conversation", "code_analysis"),
            policies=(
                BudgetPolicy(max_iterations=12, timeout=180, temperature=0.7, max_tokens=4096),
                _listed_senders,
            ),
        ),
    }
)


def describe_presets() -> dict[str, dict[str, Any]]:
    """Each built-in preset as it is assembled, in JSON. Needs no model, Redis or repository."""
    from agent_core.assembly import Catalogue  # which is built on this module

    catalogue = Catalogue()
    return {name: catalogue.assemble(name, {}).describe() for name in catalogue.presets}
