"""Lets a caller count and cap the tokens of every model call that its work causes, memory's included."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from agent_core.result import Usage


class Meter(Protocol):
    async def reserve(self, tokens: int) -> None:
        """Before a call: the most that it should cost. Raises `OverBudgetError` to prevent it."""

    def settle(self, reserved: int, model: str, usage: Usage) -> None:
        """After a call: what it did cost. A call that was cut short is never settled."""


class _Unmetered:
    async def reserve(self, tokens: int) -> None:
        pass

    def settle(self, reserved: int, model: str, usage: Usage) -> None:
        pass


_current: ContextVar[Meter] = ContextVar("meter")


def current_meter() -> Meter:
    return _current.get(_Unmetered())


@contextmanager
def metered(meter: Meter) -> Iterator[None]:
    token = _current.set(meter)
    try:
        yield
    finally:
        _current.reset(token)
