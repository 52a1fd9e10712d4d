"""Judges each citation of a text against one run's commits and conversation."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from agent_core.citations.evidence import Shown, shown_lines, unseen
from agent_core.citations.finding import LINES, Setting, Written, find_citations
from agent_core.code import CodeError, Snapshot
from agent_core.code.snapshot import Pin
from agent_core.code.tree import File, split_lines
from agent_core.result import Citation
from agent_core.transcript import Turn

MAX_FILES = 300  # cited in one text

_Find = Callable[[Callable[[str], bool]], Iterable[Written]]


class Checked(NamedTuple):
    written: Written
    citation: Citation
    lines: Sequence[str] = ()  # the whole file, for a true citation


class Checker:
    """A person can read the code for themselves, so their citations need no `evidence`."""

    def __init__(self, code: Snapshot, *, evidence: bool = True) -> None:
        self.code = code
        self._evidence = evidence
        self._turns: list[Turn] = []
        self._latest: tuple[tuple[str, int], list[Checked]] = ("", 0), []

    def witness(self, *turns: Turn) -> None:
        """Count what these turns' tools have shown, and will show."""
        self._turns += turns

    async def check(self, text: str) -> list[Checked]:
        if not LINES.search(text):
            return []
        # An answer is checked as a draft, and again as it leaves.
        key = text, sum(len(turn.calls) for turn in self._turns)
        if (latest := self._latest)[0] != key:
            self._latest = latest = key, await self._check(lambda is_file: find_citations(text, is_file))
        return latest[1]

    async def check_lines(self, path: str, start: int, end: int) -> Checked:
        written = Written(path, path, ((start, end),), (0, 0), Setting.ALONE)
        return (await self._check(lambda _: [written]))[0]

    async def _check(self, find: _Find) -> list[Checked]:
        shown, found = await asyncio.to_thread(self._find, find)
        files: dict[tuple[str, str], list[str] | str] = {}  # each one's lines, or why they cannot be had
        checked = []
        for written, places in found:
            if len(places) != 1:
                fault = (
                    "several files have that name: give the whole path" if places else "there is no such file"
                )
                checked.append(Checked(written, Citation("", written.path, written.ranges, fault)))
                continue
            [(pin, file)] = places
            if (key := (pin.name, file.path)) not in files and len(files) < MAX_FILES:
                files[key] = await _read(pin, file)
            lines = files.get(key, f"only {MAX_FILES} files can be cited")
            seen = shown.get(self.code.label(*key), {}) if self._evidence else None
            fault = _fault(written.ranges, lines, seen)
            url = None if fault else pin.link(file.path, *written.ranges[0])
            checked.append(
                Checked(written, Citation(*key, written.ranges, fault, url), () if fault else lines)
            )
        return checked

    def _find(self, find: _Find) -> tuple[dict[str, Shown], list[tuple[Written, list[tuple[Pin, File]]]]]:
        shown = shown_lines([*self._turns])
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

        return shown, [(each, places(each.path)) for each in find(lambda path: bool(places(path)))]

    def _files(self, path: str) -> list[tuple[Pin, File]]:
        """As labelled, or else as a path within each repository."""
        repo, _, rest = path.partition("/")
        pins = self.code.select()
        plain = [(pin, pin.tree.files[path]) for pin in pins if path in pin.tree.files]
        labelled = [
            (pin, pin.tree.files[rest]) for pin in pins if pin.name == repo and rest in pin.tree.files
        ]
        return (labelled or plain) if len(pins) > 1 else (plain or labelled)


async def _read(pin: Pin, file: File) -> list[str] | str:
    try:
        [text] = await pin.tree.read([file])
    except CodeError:
        return "the file cannot be read just now"
    return split_lines(text) if isinstance(text, str) else f"the file is {text.value}"


def _fault(ranges: Iterable[tuple[int, int]], lines: list[str] | str, shown: Shown | None) -> str:
    if isinstance(lines, str):
        return lines
    for start, end in ranges:
        if not 1 <= start <= end:
            return f"{start}-{end} is no range of lines"
        if end > len(lines):
            return f"the file ends at line {len(lines)}"
        if shown is not None and (missing := unseen(shown, lines, start, end)):
            return f"no tool has shown you all of lines {missing[0]}-{missing[-1]} as they now are"
    return ""
