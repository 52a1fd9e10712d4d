"""The words that the model is given: files that ship in the package, and a way to quote data."""

import json
from collections.abc import Sequence
from importlib.resources import files


def read_prompt(name: str) -> str:
    return files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8").strip()


def quote(tag: str, items: Sequence[str]) -> str:
    """Data for a prompt, as JSON on one line, in a tag that nothing inside can close. Empty for no items."""
    data = json.dumps(list(items), ensure_ascii=False).replace("<", "\\u003c")
    return f"<{tag}>{data}</{tag}>" if items else ""


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
