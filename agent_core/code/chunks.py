"""How a file is cut into the pieces that a search returns. It goes by layout, and parses nothing."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_MIN_LINES = 25
_MAX_LINES = 60
_MAX_CHARACTERS = 6000
_DEFINITION = re.compile(
    r"\s*(?:[a-z()]+ ){0,4}?"
    r"(?:def|class|function|func|fn|fun|interface|struct|enum|trait|protocol|type|module|record|object)"
    r" (?:\([^)]*\) )?(\w+)(?= ?[(<{:=\[;]| (?:extends|implements|struct|interface)|$)"
    r"|\s*(?:public|private|protected|internal|static) [\w<>\[\],.? *]{0,80}?(\w+)\("
    r"|(?:export )?(?:const |let |var |val |#define )?(\w+)(?:: [^=]{1,80})? = ",
    re.ASCII,
)


class Chunk(NamedTuple):
    start_line: int
    end_line: int
    names: list[str]  # what the chunk defines


def defined_name(line: str) -> str | None:
    """The name that a line seems to define, in most languages."""
    match = _DEFINITION.match(line[:200])
    return match[match.lastindex or 0] if match else None


def cut(lines: Sequence[str]) -> Iterator[Chunk]:
    start = 0
    while start < len(lines):
        end = _end(lines, start)
        yield Chunk(start + 1, end, [name for line in lines[start:end] if (name := defined_name(line))])
        start = end


def _end(lines: Sequence[str], start: int) -> int:
    """Stop before the least indented line that follows a blank one, where a definition likely begins."""
    end, size = start, 0
    while end < min(start + _MAX_LINES, len(lines)) and size < _MAX_CHARACTERS:
        size += len(lines[end])
        end += 1
    if end == len(lines):
        return end
    breaks = [n for n in range(end, start + _MIN_LINES, -1) if lines[n].strip() and not lines[n - 1].strip()]
    return min(breaks, key=lambda n: len(lines[n]) - len(lines[n].lstrip()), default=end)
