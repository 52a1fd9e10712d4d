"""The agent, usable as a library. It knows no chat platform."""
