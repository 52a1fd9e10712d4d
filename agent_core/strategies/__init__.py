"""How the work is organised. An agent has one strategy."""

from agent_core.strategies.base import Strategy, StrategySpec, resolve_strategy
from agent_core.strategies.single import Single

__all__ = ["Single", "Strategy", "StrategySpec", "resolve_strategy"]
