"""Markdown for every platform: one dialect, and one way to cut a long reply into messages."""

from adapters.markdown.addresses import addresses, unlinked
from adapters.markdown.parser import off_loop, parse
from adapters.markdown.splitter import split

__all__ = ["addresses", "off_loop", "parse", "split", "unlinked"]
