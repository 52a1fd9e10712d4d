"""Judges each citation of a text against one run's commits and conversation."""

import asyncio
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from agent_core.citations.evidence import Shown, shown_lines, unseen
from agent_core.citations.finding import LINES, Written, find_citations
from agent_core.code import CodeError, Snapshot
from agent_core.code.snapshot import Pin
from agent_core.code.tree import File, split_lines
from agent_core.result import Citation
from agent_core.transcript import Turn

MAX_FILES = 100  # cited in one run


class Checked(NamedTuple):
    written: Written
    citation: Citation


class Checker:
    def __init__(self, code: Snapshot) -> None:
        self._code = code
        self._turns: list[Turn] = []
        self._lines: dict[tuple[str, str], list[str] | str] = {}  # each file's, or why they cannot be had
        self._latest: tuple[tuple[str, int], list[Checked]] = ("", 0), []

    def witness(self, *turns: Turn) -> None:
        """Count what these turns' tools have shown, and will show."""
        self._turns += turns

    async def check(self, text: str) -> list[Checked]:
        if not LINES.search(text):
            return []
        # An answer is checked as a draft, and again as it leaves.
        key = text, sum(len(turn.calls) for turn in self._turns)
        if self._latest[0] != key:
            self._latest = key, await self._check(text)
        return self._latest[1]

    def lines_of(self, citation: Citation) -> list[str]:
        """The whole file of a citation that was found true."""
        return list(self._lines[citation.repo, citation.path])

    async def _check(self, text: str) -> list[Checked]:
        shown, found = await asyncio.to_thread(self._find, text)
        checked = []
        for written, places in found:
            if len(places) != 1:
                fault = (
                    "several files have that name: give the whole path" if places else "there is no such file"
                )
                checked.append(Checked(written, Citation("", written.path, written.ranges, fault)))
                continue
            [(pin, file)] = places
            seen = shown.get(self._code.label(pin.name, file.path), {})
            fault = _fault(written.ranges, await self._read(pin, file), seen)
            url = None if fault else pin.link(file.path, *written.ranges[0])
            checked.append(Checked(written, Citation(pin.name, file.path, written.ranges, fault, url)))
        return checked

    def _find(self, text: str) -> tuple[dict[str, Shown], list[tuple[Written, list[tuple[Pin, File]]]]]:
        shown = shown_lines(self._turns)
        endings: dict[str, list[str]] = {}
        for label in shown:
            parts = label.split("/")
            for start in range(len(parts)):
                endings.setdefault("/".join(parts[start:]), []).append(label)

        @cache
        def places(path: str) -> list[tuple[Pin, File]]:
            """A model may shorten a path that it was shown to its last parts."""
            path = path.removeprefix("./")
            shortened = [place for label in endings.get(path, ()) for place in self._files(label)]
            return (path in shown and self._files(path)[:1]) or shortened or self._files(path)

        return shown, [(each, places(each.path)) for each in find_citations(text, lambda p: bool(places(p)))]

    def _files(self, path: str) -> list[tuple[Pin, File]]:
        """As labelled, or else as a path within each repository."""
        repo, _, rest = path.partition("/")
        pins = self._code.select()
        plain = [(pin, pin.tree.files[path]) for pin in pins if path in pin.tree.files]
        labelled = [
            (pin, pin.tree.files[rest]) for pin in pins if pin.name == repo and rest in pin.tree.files
        ]
        return (labelled or plain) if len(pins) > 1 else (plain or labelled)

    async def _read(self, pin: Pin, file: File) -> list[str] | str:
        key = pin.name, file.path
        if key not in self._lines:
            if len(self._lines) >= MAX_FILES:
                return f"only {MAX_FILES} files can be cited"
            try:
                [text] = await pin.tree.read([file])
            except CodeError:
                return "the file cannot be read just now"
            self._lines[key] = split_lines(text) if isinstance(text, str) else f"the file is {text.value}"
        return self._lines[key]


def _fault(ranges: Iterable[tuple[int, int]], lines: list[str] | str, shown: Shown) -> str:
    if isinstance(lines, str):
        return lines
    for start, end in ranges:
        if not 1 <= start <= end:
            return f"{start}-{end} is no range of lines"
        if end > len(lines):
            return f"the file ends at line {len(lines)}"
        if missing := unseen(shown, lines, start, end):
            return f"no tool has shown you all of lines {missing[0]}-{missing[-1]} as they now are"
    return ""
