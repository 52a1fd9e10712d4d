"""Talking with people, in character and with a memory."""

from agent_core.capabilities.base import Capability
from agent_core.prompts import read_prompt


class Conversation(Capability):
    name = "conversation"
    prompt = read_prompt("conversation")
    tools = ("semantic_search_code", "get_project_stats")
    conversational = True
