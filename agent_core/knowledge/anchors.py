"""Ties cited lines to their text, and finds that text again in a later commit."""

import asyncio
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from agent_core.code import CodeError
from agent_core.code.snapshot import Pin
from agent_core.code.tree import File, Tree, batches, split_lines
from agent_core.knowledge.entry import Anchor

CONTEXT_LINES = 3
# Less than this could turn up in another file by chance, so the lines around it must have come along.
DISTINCTIVE_CHARACTERS = 50

Lines = Sequence[str]


def anchor_at(pin: Pin, path: str, lines: Lines, start: int, end: int) -> Anchor:
    cited = lines[start - 1 : end]
    before, after = _context(lines, start - 1, len(cited))
    return Anchor(
        repo=pin.name,
        path=path,
        start=start,
        end=end,
        text="\n".join(cited),
        before=before,
        after=after,
        copies=len(list(_occurrences(cited, lines))),
        commit=pin.tree.commit,
        blob=pin.tree.files[path].blob,
        as_of=pin.as_of,
    )


def is_behind(anchor: Anchor, pin: Pin) -> bool:
    """Whether its file has changed since the anchor was last placed."""
    return anchor.blob != _blob(pin.tree, anchor.path) and pin.as_of > anchor.as_of


async def follow(anchors: Sequence[Anchor], pin: Pin) -> dict[Anchor, Anchor]:
    """Each anchor at the pin's commit: where its lines are now, or lost. Raises `CodeError`."""
    placed: dict[Anchor, Anchor] = {}
    by_path: dict[str, list[Anchor]] = {}
    for anchor in anchors:
        by_path.setdefault(anchor.path, []).append(anchor)
    for path, group in by_path.items():
        [lines] = await _read(pin.tree, [pin.tree.files[path]]) if path in pin.tree.files else [[]]
        placed |= await asyncio.to_thread(_in_own_file, group, pin, lines)
    by_commit: dict[str, list[Anchor]] = {}
    for anchor, now in placed.items():
        if now.lost and not anchor.lost:
            by_commit.setdefault(anchor.commit, []).append(anchor)
    for commit, group in by_commit.items():
        placed |= await _in_other_files(group, pin, commit)
    return placed


def _in_own_file(anchors: Sequence[Anchor], pin: Pin, lines: Lines) -> dict[Anchor, Anchor]:
    placed = {}
    for anchor in anchors:
        found = _ranked(anchor, lines)
        # With a copy gone, what remains may be the anchor's twin. Its surroundings must vouch for it.
        if found and (len(found) >= anchor.copies or found[0][0] == 2):
            placed[anchor] = _moved(anchor, pin, anchor.path, lines, found[0][1])
        else:
            placed[anchor] = _lost(anchor, pin, lines)
    return placed


async def _in_other_files(anchors: Sequence[Anchor], pin: Pin, commit: str) -> dict[Anchor, Anchor]:
    """Lines have moved to a file only if it gained them: a copy that was always there does not count."""
    try:
        earlier = await Tree.load(pin.tree.git_dir, commit)
    except CodeError:  # The commit was force-pushed away. Only the surroundings can vouch, then.
        earlier = None
    files = pin.tree.files.values()
    changed = [file for file in files if not earlier or file.blob != _blob(earlier, file.path)]
    best: dict[Anchor, tuple[int, Anchor]] = {}
    for batch in batches(changed):
        for anchor, file, lines in await asyncio.to_thread(
            _holders, anchors, batch, await pin.tree.read(batch)
        ):
            if not (found := _ranked(anchor, lines)):
                continue
            sides, at = found[0]
            old = earlier and earlier.files.get(file.path)
            had = len(_ranked(anchor, (await _read(earlier, [old]))[0])) if earlier and old else 0
            distinctive = len("".join(anchor.text.split())) >= DISTINCTIVE_CHARACTERS
            needed = 2 if not earlier or len(found) < anchor.copies else 0 if distinctive else 1
            if len(found) > had and sides >= needed and sides > best.get(anchor, (-1,))[0]:
                best[anchor] = sides, _moved(anchor, pin, file.path, lines, at)
    return {anchor: moved for anchor, (_, moved) in best.items()}


def _holders(
    anchors: Sequence[Anchor], batch: Sequence[File], texts: Sequence[object]
) -> list[tuple[Anchor, File, Lines]]:
    return [
        (anchor, file, split_lines(text))
        for file, text in zip(batch, texts, strict=True)
        for anchor in anchors
        if isinstance(text, str) and file.path != anchor.path and anchor.text in text
    ]


def _ranked(anchor: Anchor, lines: Lines) -> list[tuple[int, int]]:
    """Each copy, likeliest first: on how many sides its surroundings are the same, and its first line."""
    cited = anchor.text.split("\n")

    def sides(at: int) -> int:
        before, after = _context(lines, at, len(cited))
        return (before == anchor.before) + (after == anchor.after)

    found = [(sides(at), at + 1) for at in _occurrences(cited, lines)]
    return sorted(found, key=lambda each: (-each[0], abs(each[1] - anchor.start)))


def _moved(anchor: Anchor, pin: Pin, path: str, lines: Lines, start: int) -> Anchor:
    return anchor_at(pin, path, lines, start, start + anchor.text.count("\n"))


def _lost(anchor: Anchor, pin: Pin, lines: Lines) -> Anchor:
    """It keeps its text, and points at what most looks like it, for a reviewer to compare."""
    cited = anchor.text.split("\n")
    before = anchor.before.split("\n") if anchor.before else []
    window = [*before, *cited, *anchor.after.split("\n")]
    match = SequenceMatcher(lambda line: not line.strip(), window, lines, autojunk=False).find_longest_match()
    place: dict[str, object] = {"replacement": ""}
    if "".join(window[match.a : match.a + match.size]).strip():
        start = min(max(match.b - match.a + len(before), 0), len(lines) - 1)
        instead = lines[start : start + len(cited)]
        shown = "\n".join(instead)[: 2 * len(anchor.text) + 1000]
        place = {"start": start + 1, "end": start + len(instead), "replacement": shown}
    seen = {"commit": pin.tree.commit, "blob": _blob(pin.tree, anchor.path), "as_of": pin.as_of}
    return anchor.model_copy(update=place | seen)


def _occurrences(cited: Lines, lines: Lines) -> Iterator[int]:
    return (n for n, line in enumerate(lines) if line == cited[0] and lines[n : n + len(cited)] == cited)


def _context(lines: Lines, at: int, count: int) -> tuple[str, str]:
    sides = lines[max(0, at - CONTEXT_LINES) : at], lines[at + count : at + count + CONTEXT_LINES]
    before, after = ("\n".join(line[:200] for line in side) for side in sides)
    return before, after


def _blob(tree: Tree, path: str) -> str:
    return file.blob if (file := tree.files.get(path)) else ""


async def _read(tree: Tree, files: Sequence[File]) -> list[Lines]:
    return [split_lines(text) if isinstance(text, str) else [] for text in await tree.read(files)]
