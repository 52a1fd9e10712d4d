"""What one turn sees: some of the repositories, each at one commit."""

import asyncio
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType

from agent_core.code import ranking
from agent_core.code.errors import CodeError
from agent_core.code.hit import Hit
from agent_core.code.index import Index
from agent_core.code.query import Query
from agent_core.code.tree import File, Tree, batches, split_lines

MAX_HITS = 200
_MAX_PATH = 1000


@dataclass(frozen=True)
class Pin:
    """One repository at one commit."""

    name: str
    tree: Tree
    index: Index


class Snapshot:
    """It holds no reference to any other repository, so nothing built on it can reach or name one."""

    def __init__(self, pins: Sequence[Pin] = ()) -> None:
        self._pins = {pin.name: pin for pin in pins}
        # An empty repository has the commit "".
        self.commits: Mapping[str, str] = MappingProxyType({pin.name: pin.tree.commit for pin in pins})

    def select(self, repo: str | None = None) -> list[Pin]:
        """The repository of that name, or all of them."""
        if not repo:
            return list(self._pins.values())
        if repo not in self._pins:
            raise CodeError(f"There is no such repository. Choose from: {', '.join(self._pins) or 'none'}.")
        return [self._pins[repo]]

    def label(self, repo: str, path: str) -> str:
        """How a path is written: after its repository's name where there are several."""
        return f"{repo}/{path}" if len(self._pins) > 1 else path

    def resolve(self, path: str, repo: str | None = None) -> list[tuple[Pin, str]]:
        """The places that a path or a label may mean, likeliest first. The top folder is ""."""
        if len(path) > _MAX_PATH:
            raise CodeError(f"A path may have {_MAX_PATH} characters at most.")
        clean = posixpath.normpath(path)
        if clean != "/" and clean.partition("/")[0] in ("", ".."):
            raise CodeError(f"{path!r} is outside the repository. Give a path from its top folder.")
        clean = "" if clean in (".", "/") else clean
        first, _, rest = clean.partition("/")
        pins = self.select(repo)
        plain = [(pin, clean) for pin in pins]
        labelled = [(pin, rest) for pin in pins if pin.name == first]
        return labelled + plain if len(self._pins) > 1 else plain + labelled

    def locate(self, path: str, repo: str | None = None) -> tuple[Pin, File]:
        places = self.resolve(path, repo)
        found = [(pin, pin.tree.files[inner]) for pin, inner in places if inner in pin.tree.files]
        if not found:
            raise CodeError(f"{path!r} is not a tracked file.")
        rivals = [self.label(pin.name, file.path) for pin, file in found if file.path == found[0][1].path]
        if len(rivals) > 1:
            raise CodeError(f"{path!r} is in several repositories. Choose from: {', '.join(rivals)}.")
        return found[0]

    async def search(self, query: str, limit: int = 10, repo: str | None = None) -> list[Hit]:
        """The chunks that best answer a question, best first. Waits for the index if it is being built."""
        pins = [pin for pin in self.select(repo) if pin.tree.commit]
        asked = await asyncio.to_thread(Query.parse, query)
        if not asked.terms or limit < 1:
            return []
        counts: dict[str, ranking.Counts] = {pin.name: Counter() for pin in pins}
        if len(pins) > 1:
            for pin in pins:
                counts[pin.name] = await pin.index.read(pin.tree.commit, partial(ranking.count, query=asked))
        total: ranking.Counts = sum(counts.values(), Counter())
        ranked: list[tuple[ranking.Ranked, str]] = []
        for pin in pins:
            rank = partial(ranking.rank, query=asked, elsewhere=total - counts[pin.name])
            ranked += [(chunk, pin.name) for chunk in await pin.index.read(pin.tree.commit, rank)]
        best = sorted(ranked, reverse=True)[: min(limit, MAX_HITS)]
        hits = []
        for pin in pins:
            hits += await _with_text(pin, [chunk for chunk, name in best if name == pin.name])
        return sorted(hits, key=lambda hit: -hit.score)


async def _with_text(pin: Pin, chunks: list[ranking.Ranked]) -> list[Hit]:
    """Text comes from the commit itself and is screened again, so no state of the index can falsify it."""

    def hits_in(batch: list[File], contents: Sequence[object]) -> list[Hit]:
        texts = zip(batch, contents, strict=True)
        lines = {file.path: split_lines(text) for file, text in texts if isinstance(text, str)}
        return [
            Hit(pin.name, path, start, end, score, "\n".join(lines[path][start - 1 : end]))
            for score, path, start, end in chunks
            if end <= len(lines.get(path, ()))
        ]

    hits = []
    files = pin.tree.files
    for batch in batches({files[chunk.path] for chunk in chunks if chunk.path in files}):
        hits += await asyncio.to_thread(hits_in, batch, await pin.tree.read(batch))
    return sorted(hits, key=lambda hit: (hit.path, hit.start_line))
