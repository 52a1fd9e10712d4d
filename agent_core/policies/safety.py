"""Who may ask, and which files the tools may touch."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from agent_core.message import AgentMessage
from agent_core.policies.base import ALLOW, Policy, ToolUse, Verdict


@dataclass(frozen=True)
class SafetyPolicy(Policy):
    name = "safety"

    allowed_senders: Container[str] = frozenset()  # empty: no one
    file_scope: Sequence[str] | None = None  # folders and files, from a repository's root; None: all

    def __post_init__(self) -> None:
        # A string would pass for a collection, and admit each of its substrings.
        if isinstance(self.allowed_senders, str) or isinstance(self.file_scope, str):
            raise ValueError("allowed_senders and file_scope each take a collection, not one string")

    def validate_before(self, message: AgentMessage) -> Verdict:
        if message.sender and message.sender in self.allowed_senders:
            return ALLOW
        return Verdict(False, "the sender is not on the allowlist")

    def validate_tool_call(self, use: ToolUse) -> Verdict:
        scope = self.file_scope
        if scope is None or all(any(map(PurePosixPath(path).is_relative_to, scope)) for path in use.paths):
            return ALLOW
        return Verdict(False, f"a call must name a `path` within: {', '.join(scope) or 'nothing'}")

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"file_scope": None if self.file_scope is None else [*self.file_scope]}
