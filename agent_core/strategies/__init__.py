"""How the work is organised. An agent has one strategy, which may hold others."""

from agent_core.strategies.adaptive import Adaptive
from agent_core.strategies.base import Strategy, StrategySpec, resolve_strategy
from agent_core.strategies.fan_out import FanOut
from agent_core.strategies.gates import Judgement
from agent_core.strategies.pipeline import Gate, Pipeline, Stage
from agent_core.strategies.single import Single

__all__ = [
    "Adaptive",
    "FanOut",
    "Gate",
    "Judgement",
    "Pipeline",
    "Single",
    "Stage",
    "Strategy",
    "StrategySpec",
    "resolve_strategy",
]
