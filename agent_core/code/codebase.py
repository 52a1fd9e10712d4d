"""The repositories that a deployment serves, followed in the background."""

import asyncio
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import structlog

from agent_core.code.errors import CodeError
from agent_core.code.index import Index
from agent_core.code.snapshot import Pin, Snapshot
from agent_core.code.sources import Source, parse_source
from agent_core.code.tree import Tree

log = structlog.get_logger()


class Codebase:
    """Use as `async with Codebase(sources, cache_dir) as codebase`.

    A source is a git folder, a folder inside one, or a URL. At the start, a remote that is slow to
    answer is waited for during `patience_seconds`; then its cached clone serves, if there is one.
    """

    def __init__(
        self, sources: Sequence[str], cache_dir: Path, sync_seconds: float = 60, patience_seconds: float = 10
    ) -> None:
        if sources and not shutil.which("git"):
            raise CodeError("git is not on PATH: install it")
        self._followers: dict[str, _Follower] = {}
        for text in sources:
            source = parse_source(text, cache_dir.absolute())
            if twin := self._followers.get(source.name):
                both = f"{twin.source.location} and {source.location}"
                raise CodeError(f"two repositories are named {source.name}: {both}")
            self._followers[source.name] = _Follower(source, sync_seconds, patience_seconds)
        self.names = tuple(self._followers)
        self._tasks: list[asyncio.Task[None]] | None = None

    async def __aenter__(self) -> Self:
        self._tasks = [asyncio.create_task(follower.follow()) for follower in self._followers.values()]
        return self

    async def __aexit__(self, *_: object) -> None:
        tasks, self._tasks = self._tasks or [], None
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for follower in self._followers.values():
            follower.looked.set()  # no one is left waiting

    async def opened(self) -> None:
        """Wait for each source's first clone or look, and name any that has nothing to serve."""
        followers = await self._looked_at(self.names)
        failures = [f"{each.source.location}: {each.failure}" for each in followers if not each.pin]
        if failures:
            raise CodeError(f"cannot read {'; '.join(failures)}")

    async def warm(self, seconds: float) -> None:
        """Wait for each repository's first index, but no longer than this."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for follower in self._followers.values():
                    await follower.searchable.wait()

    async def snapshot(self, repos: frozenset[str] | None = None) -> Snapshot:
        """Pin the current commit of each of these repositories, or of all."""
        if unknown := (repos or frozenset()) - self._followers.keys():
            raise CodeError(f"No repository is named {', '.join(sorted(unknown))}.")
        pins = []
        for follower in await self._looked_at([n for n in self.names if repos is None or n in repos]):
            if not follower.pin:
                raise CodeError(f"The repository {follower.source.name} cannot be read; the log says why.")
            pins.append(follower.pin)
        return Snapshot(pins)

    async def _looked_at(self, names: Sequence[str]) -> list["_Follower"]:
        followers = [self._followers[name] for name in names]
        for follower in followers:
            if self._tasks is None and not follower.looked.is_set():
                raise RuntimeError("enter the Codebase first, with `async with`")
            await follower.looked.wait()
        return followers


class _Follower:
    """Keeps one repository's pin at its newest commit. After any failure, the last good pin serves on."""

    def __init__(self, source: Source, sync_seconds: float, patience_seconds: float) -> None:
        self.source = source
        self.pin: Pin | None = None
        self.failure = "stopped before the first look"
        self.looked = asyncio.Event()
        self._sync_seconds = sync_seconds
        self._patience_seconds = patience_seconds
        self._index = Index(source)
        self.searchable = asyncio.Event()

    async def follow(self) -> None:
        with suppress(CodeError, OSError):  # the sync meets the same fault, and reports it
            if commit := await self.source.cached():
                self.pin = await self._pin(commit)
                asyncio.get_running_loop().call_later(self._patience_seconds, self.looked.set)
        while True:
            try:
                await self._sync()
            except Exception as error:
                self.failure = str(error)
                expected = isinstance(error, CodeError | OSError)
                log.warning("sync failed", repo=self.source.name, reason=self.failure, exc_info=not expected)
            self.looked.set()
            await asyncio.sleep(self._sync_seconds)

    async def _sync(self) -> None:
        commit = await self.source.latest()
        pin = self.pin if self.pin and self.pin.tree.commit == commit else await self._pin(commit)
        # Files can be read while the first index is built. Later commits are served once they are
        # indexed, so that no search waits again.
        if not self.searchable.is_set():
            self.pin = pin
            self.looked.set()
        await self._index.ensure(commit)
        self.pin = pin
        self.searchable.set()

    async def _pin(self, commit: str) -> Pin:
        return Pin(self.source.name, await Tree.load(self.source.git_dir, commit), self._index)
