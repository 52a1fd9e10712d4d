"""`menshen allow`: the allowlist from the command line."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import typer

from agent_core.storage import Change
from gateway.access.allowlist import Allowlist
from gateway.access.entries import Entry, parse_expiry, parse_principal, parse_role, show_time
from gateway.access.spreadsheet import Row, preview
from gateway.cli.process import local_principal, with_base
from gateway.cli.tables import print_table
from gateway.commands.access import describe
from gateway.files import read_text
from gateway.words import Words

app = typer.Typer(help="Manage the allowlist. A change holds on every replica at once.", no_args_is_help=True)

Principals = Annotated[
    list[str], typer.Argument(help="feishu:ID, slack:ID, feishu-chat:ID or slack-channel:ID.")
]


@app.command()
def add(
    principals: Principals,
    role: Annotated[str, typer.Option(help="member, operator or admin.")] = "member",
    expires: Annotated[
        str | None, typer.Option(help="A span such as 30d, or a time such as 2031-01-31.")
    ] = None,
) -> None:
    """Admit people or whole chats, or change their entries."""
    expires_at, me = None if expires is None else parse_expiry(expires), local_principal()
    entries = [
        Entry(principal=parse_principal(text), role=parse_role(role), expires_at=expires_at, granted_by=me)
        for text in principals
    ]
    _update(lambda allowlist: allowlist.grant(entries))
    for entry in entries:
        print(Words()("granted", entry=describe(entry, Words())))


@app.command()
def remove(principals: Principals) -> None:
    """Revoke entries."""
    parsed = [parse_principal(text) for text in principals]
    _update(lambda allowlist: allowlist.revoke(parsed, local_principal()))
    for principal in parsed:
        print(Words()("removed", principal=principal))


@app.command("list")
def list_entries() -> None:
    """Show every entry."""

    rows = [(*_cells(entry), entry.granted_by) for entry in with_base(lambda base: base.allowlist.everyone())]
    print_table(("principal", "role", "expires", "granted by"), rows)


@app.command("import")
def import_sheet(
    file: Annotated[Path, typer.Argument(help="A CSV with the columns principal, role and expires_at.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Apply without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the preview.")] = False,
) -> None:
    """Preview a spreadsheet's entries, then apply all of them or none."""
    text = read_text(file)
    rows, ignored = with_base(lambda base: preview(text, file, local_principal(), base.allowlist))
    print_table(
        ("principal", "role", "expires", "action"), ((*_cells(row.entry), _action(row)) for row in rows)
    )
    if ignored:
        print("Ignored columns:", ", ".join(map(repr, ignored)))
    entries = [row.entry for row in rows if row.action != "unchanged"]
    if dry_run or not entries:
        print("Nothing was changed.")
    elif yes or (sys.stdin.isatty() and typer.confirm(f"Apply these {len(entries)} changes?")):
        _update(lambda allowlist: allowlist.grant(entries))
        print(f"Applied {len(entries)} changes.")
    else:
        print("Nothing was changed. Pass --yes to apply the preview.")
        raise typer.Exit(1)


def _action(row: Row) -> str:
    return (
        f"change (was {', '.join(_cells(row.was)[1:])})" if row.was and row.action == "change" else row.action
    )


def _update(plan: Callable[[Allowlist], Awaitable[Change]]) -> None:
    with_base(lambda base: base.store.update(lambda: plan(base.allowlist)))


def _cells(entry: Entry) -> tuple[str, str, str]:
    expiry = show_time(entry.expires_at) if entry.expires_at else "never"
    return entry.principal, entry.role, expiry if entry.live else f"{expiry} (expired)"
