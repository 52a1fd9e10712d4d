"""Where an answer cites lines: `path:start-end`, and the ways that models stray from that."""

import posixpath
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from markdown_it import MarkdownIt

from agent_core.code.paths import language

_LONGEST_PATH = 300
_RANGE = r"L?(\d{1,9})(?:(?:[-–—~]|\.\.)L?(\d{1,9}))?(?!\d)"
# After a space, only a range goes on with the list: in "a.py:10, 3 times" the 3 is no line.
LINES = re.compile(
    rf"(?<=\S)(?:[:：]|#(?=L)){_RANGE}(?::\d+(?!\d))?(?:(?:,|[,，、] ?(?=L?\d+[-–—~]L?\d)){_RANGE})*"
)
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.+?)(?<!`)\1(?!`)")
_LINK = re.compile(r"\[((?:[^\[\]\n]|\[[^\[\]\n]*\]){1,500})\]\((?:[^()\n]|\([^()\n]*\)){0,2000}\)")
_URL = re.compile(r"(?<!\w)\w{1,16}://[!-~]+", re.ASCII)
_PATH_CHARACTER = re.compile(r"[A-Za-z0-9./-]")
_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,9}$")
_TEXT_SUFFIXES = (".json", ".toml", ".txt", ".xml", ".ini", ".cfg", ".conf", ".rst", ".gradle", ".properties")
_BLOCKS = MarkdownIt().disable("inline")


class Setting(Enum):
    ALONE = auto()  # `span` holds the citation and its own markup, so it can be rewritten
    WITHIN = auto()  # `span` is a longer code span or link, which stays as it is
    BLOCK = auto()  # `span` is a block of code, at the top level of the text


class Written(NamedTuple):
    text: str
    path: str
    ranges: tuple[tuple[int, int], ...]
    span: tuple[int, int]
    setting: Setting


def find_citations(answer: str, is_file: Callable[[str], bool]) -> Iterator[Written]:
    """A path that names no file counts too, if it looks like one. In code blocks it may be an example."""
    blocks = {line: top for top, lines in code_blocks(answer) for line in lines}
    lines = answer.split("\n")
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)
    for number, line in enumerate(lines):
        for written in _in_line(line, is_file):
            if number not in blocks:
                yield written._replace(
                    span=(starts[number] + written.span[0], starts[number] + written.span[1])
                )
            elif is_file(written.path):
                top = blocks[number]
                yield written._replace(span=(starts[top.start], starts[top.stop] - 1), setting=Setting.BLOCK)


def code_blocks(answer: str) -> Iterator[tuple[range, range]]:
    """The lines of the top-level part around each code block, and of the block itself."""
    top = range(0)
    for token in _BLOCKS.parse(answer.replace("\r", " ")):
        if token.map and token.level == 0:
            top = range(*token.map)
        if token.map and token.type in ("fence", "code_block"):
            yield top, range(*token.map)


def _in_line(line: str, is_file: Callable[[str], bool]) -> Iterator[Written]:
    if not (matches := list(LINES.finditer(line))):
        return
    spans, links, urls = (list(pattern.finditer(line)) for pattern in (_CODE_SPAN, _LINK, _URL))
    for lines in matches:
        span, link, url = (_around(lines, each) for each in (spans, links, urls))
        if url or (link and lines.start() >= link.end(1)):
            continue
        if not (path := _path_before(line, lines, is_file)):
            continue
        start, end = lines.start() - len(path), lines.end()
        text, setting = line[start:end], Setting.ALONE
        if span and span.start(2) <= start and span[2].strip() != text:
            (start, end), setting = span.span(), Setting.WITHIN
        elif span:
            start, end = span.span()
        if link and link.start() < start:
            setting = setting if link.span(1) == (start, end) else Setting.WITHIN
            start, end = link.span()
        listed = re.findall(_RANGE, re.sub(r"(?<=\d):\d+", "", lines[0]))
        ranges = tuple((int(first), int(last or first)) for first, last in listed)
        yield Written(text, path, ranges, (start, end), setting)


def _around(inner: re.Match[str], outers: list[re.Match[str]]) -> re.Match[str] | None:
    return next((each for each in outers if each.start() < inner.start() < each.end()), None)


def _path_before(line: str, lines: re.Match[str], is_file: Callable[[str], bool]) -> str:
    """The longest text that names a file, since a path may hold spaces and Chinese prose has none."""
    before = line[max(0, lines.start() - _LONGEST_PATH) : lines.start()]
    for start in range(len(before)):
        if not _inside_name(before[:start]) and is_file(before[start:]):
            return before[start:]
    word = re.split(r"[^\w@+./-]", before)[-1]
    # Chinese that runs straight into a Latin name is prose, and not a part of the path.
    word = re.sub(r"^[^\x00-\x7f]+(?=[A-Za-z_])", "", word)
    if not _SUFFIX.search(word):
        return ""
    is_source = language(word) or posixpath.splitext(word)[1] in _TEXT_SUFFIXES
    return word if is_source or lines[2] else ""  # a host and port has neither


def _inside_name(before: str) -> bool:
    """An underscore may be part of a name, or may open emphasis."""
    return bool(_PATH_CHARACTER.match(before.rstrip("_")[-1:]))
