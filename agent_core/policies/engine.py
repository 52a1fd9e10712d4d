"""Several policies as one."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from agent_core.policies.base import ALLOW, LoopConfig, Policy, Progress, ToolUse, Verdict
from agent_core.policies.budget import BudgetPolicy

if TYPE_CHECKING:
    from agent_core.message import AgentMessage
    from agent_core.result import AgentResult


class PolicyEngine:
    """Asks in order, and stops at the first refusal. With no budget among them it adds the default one."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self.policies = tuple(policies)
        if not self.has(BudgetPolicy):
            self.policies += (BudgetPolicy(),)
        self.config = LoopConfig()
        for policy in self.policies:
            self.config = policy.apply_to_config(self.config)

    def has(self, kind: type[Policy]) -> bool:
        return any(isinstance(policy, kind) for policy in self.policies)

    def with_budget(self, budget: BudgetPolicy) -> "PolicyEngine":
        return PolicyEngine([budget, *(each for each in self.policies if not isinstance(each, BudgetPolicy))])

    def validate_before(self, message: "AgentMessage") -> Verdict:
        return _first_refusal(policy.validate_before(message) for policy in self.policies)

    def validate_during(self, progress: Progress) -> Verdict:
        return _first_refusal(policy.validate_during(progress) for policy in self.policies)

    def validate_tool_call(self, use: ToolUse) -> Verdict:
        return _first_refusal(policy.validate_tool_call(use) for policy in self.policies)

    def validate_after(self, result: "AgentResult") -> Verdict:
        return _first_refusal(policy.validate_after(result) for policy in self.policies)


def _first_refusal(verdicts: Iterable[Verdict]) -> Verdict:
    return next((verdict for verdict in verdicts if not verdict.allowed), ALLOW)
