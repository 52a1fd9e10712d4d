"""Reads allowlist entries from the CSV that a spreadsheet exports."""

import asyncio
import csv
import difflib
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gateway.access.allowlist import Allowlist
from gateway.access.entries import Entry, Role, parse_expiry, parse_principal, parse_role
from gateway.files import BadFile
from gateway.words import Problem, quoted

MAX_ROWS = 10_000
SEPARATORS = ",;\t|"
HEADINGS = {
    "principal": "principal",
    "role": "role",
    "expiresat": "expires_at",
    "expires": "expires_at",
    "expiry": "expires_at",
}


@dataclass(frozen=True)
class Sheet:
    entries: list[Entry]
    ignored_columns: list[str]


@dataclass(frozen=True)
class Row:
    entry: Entry
    was: Entry | None

    @property
    def action(self) -> str:
        return "add" if not self.was else "unchanged" if self.was.terms == self.entry.terms else "change"


async def preview(
    text: str, path: Path | str, granted_by: str, allowlist: Allowlist
) -> tuple[list[Row], list[str]]:
    """What the file would do, and the columns that it ignores. Raises whatever applying it would."""
    sheet = await asyncio.to_thread(read_sheet, text, path, granted_by, allowlist.check)
    await allowlist.grant(sheet.entries)  # Planned, and not applied.
    present = await allowlist.find([entry.principal for entry in sheet.entries])
    return [Row(entry, present.get(entry.principal)) for entry in sheet.entries], sheet.ignored_columns


def read_sheet(text: str, path: Path | str, granted_by: str, check: Callable[[Entry], None]) -> Sheet:
    """Every row as an entry that passes `check`, or `BadFile` naming each row at fault."""
    header_row, header, rows = _table(text, path)
    columns = _columns(header, f"{path}, row {header_row}")
    entries: dict[str, tuple[int, Entry]] = {}
    faults = []
    for number, cells in rows:
        try:
            if any(cells[len(header) :]):
                raise BadFile("it has more cells than the header.")
            entry = _entry({name: cells[at] for name, at in columns.items() if at < len(cells)}, granted_by)
            check(entry)
            first, earlier = entries.setdefault(entry.principal, (number, entry))
            if earlier.terms != entry.terms:
                raise BadFile(f"`{entry.principal}` is in row {first} too, with another role or expiry.")
        except (Problem, BadFile) as fault:
            faults.append(f"{path}, row {number}: {fault}")
    if faults:
        raise BadFile("\n".join(faults[:20] + [f"…and {len(faults) - 20} more rows."] * (len(faults) > 20)))
    if not entries:
        raise BadFile(f"{path} has no rows below its header, in row {header_row}.")
    ignored = [name for at, name in enumerate(header) if name and at not in columns.values()]
    return Sheet([entry for _, entry in entries.values()], ignored)


def _table(text: str, path: Path | str) -> tuple[int, list[str], list[tuple[int, list[str]]]]:
    """The header's row number and cells, and the filled rows below it. Anything above it is a title."""
    tables = []
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            rows = [
                (n, [cell.strip() for cell in row]) for n, row in enumerate(reader, 1) if "".join(row).strip()
            ]
        except csv.Error as error:
            raise BadFile(f"{path}, row {reader.line_num}: {error}.") from None
        for at, (number, cells) in enumerate(rows):
            if "principal" in map(_heading, cells):
                tables.append((number, cells, rows[at + 1 :]))
                break
    if not tables:
        raise BadFile(f"{path} has no header: name the columns principal, role and expires_at in a row.")
    table = max(tables, key=lambda table: len(table[1]))
    if len(table[2]) > MAX_ROWS:
        raise BadFile(f"{path} has more than {MAX_ROWS:,} rows: import it in parts.")
    # A quote that is never closed would swallow the rows below it.
    for number, cells in table[2]:
        if any(re.search(r"\n.*\b(feishu|slack)[\w-]*:", cell, re.IGNORECASE) for cell in cells):
            raise BadFile(f"{path}, row {number}: a cell holds other rows; look for an unclosed quote.")
    return table


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _columns(header: list[str], where: str) -> dict[str, int]:
    columns: dict[str, int] = {}
    for at, cell in enumerate(header):
        heading = _heading(cell)
        if name := HEADINGS.get(heading):
            if columns.setdefault(name, at) != at:
                raise BadFile(f"{where}: two columns give the {name}.")
        # Ignoring a misspelt expiry column would grant access for ever.
        elif near := difflib.get_close_matches(heading, HEADINGS, 1, 0.7):
            raise BadFile(f"{where}: is the column {quoted(cell)} meant as {HEADINGS[near[0]]}? Rename it.")
    return columns


def _entry(cells: dict[str, str], granted_by: str) -> Entry:
    if not cells.get("principal"):
        raise BadFile("it has no principal.")
    return Entry(
        principal=parse_principal(cells["principal"]),
        role=parse_role(cells["role"]) if cells.get("role") else Role.MEMBER,
        expires_at=parse_expiry(cells["expires_at"]) if cells.get("expires_at") else None,
        granted_by=granted_by,
    )
