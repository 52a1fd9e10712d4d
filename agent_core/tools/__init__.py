"""A tool is a typed function: its signature gives its schema, and it declares the authority that it needs."""

from agent_core.tools.base import Tool, ToolContext, ToolError, tool

__all__ = ["Tool", "ToolContext", "ToolError", "tool"]
