"""The audit log, over HTTP: filtered, and as a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from aiohttp import web

from gateway.access.audit import CURSOR, Audit
from gateway.api.pages import Page, listing

BATCH = 1000
MAIN = ("at", "action", "actor")


def audit_routes(audit: Audit) -> list[web.RouteDef]:
    async def records(request: web.Request) -> web.Response:
        page = Page.of(request, CURSOR)
        return listing(*await audit.page(page.limit, page.cursor, _filter(request)))

    async def spreadsheet(request: web.Request) -> web.StreamResponse:
        wanted = _filter(request)
        found, cursor = await audit.page(BATCH, None, wanted)
        headers = {
            "Content-Type": "text/csv; charset=utf-8",
            "Content-Disposition": "attachment; filename=audit.csv",
        }
        await (response := web.StreamResponse(headers=headers)).prepare(request)
        # Without the mark, Excel does not read it as UTF-8.
        await response.write(f"\N{BYTE ORDER MARK}{','.join(MAIN)},details\r\n{_rows(found)}".encode())
        while cursor:
            found, cursor = await audit.page(BATCH, cursor, wanted)
            await response.write(_rows(found).encode())
        return response

    return [web.get("/api/v1/audit", records), web.get("/api/v1/audit.csv", spreadsheet)]


def _filter(request: web.Request) -> Callable[[dict[str, Any]], bool] | None:
    action, text, since, until = given = [
        request.query.get(name, "") for name in ("action", "q", "since", "until")
    ]
    if not all(map(_is_day, filter(None, (since, until)))):
        raise web.HTTPBadRequest(text="since, until: write a day, such as 2031-01-31.")

    def wanted(record: dict[str, Any]) -> bool:
        in_time = since <= record["at"][:10] <= (until or "9")
        return (
            in_time
            and record["action"].startswith(action)
            and text.lower() in str([*record.values()]).lower()
        )

    return wanted if any(given) else None


def _is_day(text: str) -> bool:
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d", text))


def _rows(records: Iterable[dict[str, Any]]) -> str:
    writer = csv.writer(text := io.StringIO())
    for record in records:
        details = {name: value for name, value in record.items() if name not in MAIN}
        cells = [*(record[name] for name in MAIN), json.dumps(details, ensure_ascii=False)]
        # A spreadsheet would run a cell that starts like a formula.
        writer.writerow(f"'{cell}" if cell.lstrip()[:1] in "=+-@" else cell for cell in cells)
    return text.getvalue().encode(errors="replace").decode()
