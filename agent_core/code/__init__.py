"""Git repositories, kept in sync and indexed, and read one pinned commit at a time."""

from agent_core.code.codebase import Codebase
from agent_core.code.errors import CodeError
from agent_core.code.search.embedders import Embedder, EndpointEmbedder, LocalEmbedder
from agent_core.code.search.hit import Hit
from agent_core.code.snapshot import Snapshot

__all__ = ["CodeError", "Codebase", "Embedder", "EndpointEmbedder", "Hit", "LocalEmbedder", "Snapshot"]
