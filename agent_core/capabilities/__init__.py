"""What an agent can do. Capabilities add up."""

from agent_core.capabilities.base import Capability, Toolkit
from agent_core.capabilities.code_analysis import CodeAnalysis
from agent_core.capabilities.conversation import Conversation
from agent_core.capabilities.knowledge import EvolutionAnalysis, KnowledgeProduction, ScanProduction
from agent_core.capabilities.system_interaction import SystemInteraction

__all__ = [
    "Capability",
    "CodeAnalysis",
    "Conversation",
    "EvolutionAnalysis",
    "KnowledgeProduction",
    "ScanProduction",
    "SystemInteraction",
    "Toolkit",
]
