"""The one loop: its state, its prompt and its tool calls."""
