"""Lists at the terminal."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


async def all_pages(page: Callable[[int, str | None], Awaitable[tuple[list[T], str | None]]]) -> list[T]:
    items, cursor = await page(1000, None)
    while cursor:
        more, cursor = await page(1000, cursor)
        items += more
    return items


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Never wrapped or cut, so that ids can be copied and searched."""
    table = [[name.upper() for name in header], *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
