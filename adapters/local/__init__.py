"""The terminal as a chat."""

from adapters.local.terminal import Terminal

__all__ = ["Terminal"]
