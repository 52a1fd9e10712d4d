"""The team's knowledge, as people meet it: reviewing entries, and hearing when they go stale."""
