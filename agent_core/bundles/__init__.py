"""Bundles choose other policies for some slots. They hold parameters and identities, and never code."""

from agent_core.bundles.document import Bundle
from agent_core.bundles.resolver import Governance, resolve

__all__ = ["Bundle", "Governance", "resolve"]
