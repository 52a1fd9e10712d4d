"""An agent's bounds. Every policy must pass."""

from agent_core.policies.base import LoopConfig, Policy, Progress, ToolUse, Verdict
from agent_core.policies.budget import BudgetPolicy
from agent_core.policies.engine import PolicyEngine
from agent_core.policies.quality import QualityGatePolicy
from agent_core.policies.safety import SafetyPolicy

__all__ = [
    "BudgetPolicy",
    "LoopConfig",
    "Policy",
    "PolicyEngine",
    "Progress",
    "QualityGatePolicy",
    "SafetyPolicy",
    "ToolUse",
    "Verdict",
]
