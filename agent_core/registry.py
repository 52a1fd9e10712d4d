"""Parts by name. Every mistake in putting an agent together is an `AssemblyError`."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class AssemblyError(ValueError):
    """The developer or operator must correct the agent's configuration."""


class Registry(Generic[T]):
    def __init__(self, kind: str, parts: Iterable[tuple[str, T]] = ()) -> None:
        self._kind = kind
        self._parts: dict[str, T] = {}
        for name, part in parts:
            self.register(name, part)

    def register(self, name: str, part: T) -> None:
        if name in self._parts:
            raise AssemblyError(f"the {self._kind} name {name!r} is used twice. Taken: {', '.join(self)}")
        self._parts[name] = part

    def __getitem__(self, name: str) -> T:
        if name not in self._parts:
            raise AssemblyError(f"there is no {self._kind} {name!r}. Choose from: {', '.join(self)}")
        return self._parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)
