"""Lets a caller keep the decisions that its work causes, to replay them later under other policies."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pydantic import BaseModel, JsonValue

from agent_core.slots.authority import Authority, AuthoritySet

MAX_RECORDS = 100  # for one piece of work


class Record(BaseModel, frozen=True):
    slot: str
    ceiling: tuple[Authority, ...]
    payload: JsonValue
    admitted: tuple[Authority, ...] = ()
    decision: JsonValue = None


current_records: ContextVar[list[Record] | None] = ContextVar("records", default=None)


@contextmanager
def recording(on: bool = True) -> Iterator[list[Record]]:
    records: list[Record] = []
    token = current_records.set(records if on else None)
    try:
        yield records
    finally:
        current_records.reset(token)


def members(authority: AuthoritySet) -> tuple[Authority, ...]:
    return tuple(filter(authority.contains, Authority))
