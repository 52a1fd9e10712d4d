"""The one queue, on Redis Streams. queue.lua holds its rules."""
