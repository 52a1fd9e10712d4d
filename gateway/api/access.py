"""The allowlist and the audit log, over HTTP."""

from aiohttp import web
from pydantic import BaseModel

from gateway.access.allowlist import Allowlist
from gateway.access.audit import CURSOR, Audit
from gateway.access.entries import Entry, parse_expiry, parse_principal, parse_role
from gateway.api.middleware import ACTOR, body_of
from gateway.api.pages import Page, listing
from gateway.store.connection import Store


class Grant(BaseModel, extra="forbid"):
    role: str
    expires_at: str | None = None


def access_routes(store: Store, allowlist: Allowlist, audit: Audit) -> list[web.RouteDef]:
    async def entries(request: web.Request) -> web.Response:
        page = Page.of(request)
        found, cursor = await allowlist.page(page.limit, page.cursor)
        return listing([entry.model_dump(mode="json") for entry in found], cursor)

    async def grant(request: web.Request) -> web.Response:
        body = await body_of(request, Grant)
        entry = Entry(
            principal=parse_principal(request.match_info["principal"]),
            role=parse_role(body.role),
            expires_at=None if body.expires_at is None else parse_expiry(body.expires_at),
            granted_by=ACTOR,
        )
        await store.update(lambda: allowlist.grant([entry]))
        stored = (await allowlist.find([entry.principal])).get(entry.principal, entry)
        return web.json_response(stored.model_dump(mode="json"))

    async def revoke(request: web.Request) -> web.Response:
        principal = parse_principal(request.match_info["principal"])
        await store.update(lambda: allowlist.revoke([principal], ACTOR))
        return web.Response(status=204)

    async def records(request: web.Request) -> web.Response:
        page = Page.of(request, CURSOR)
        return listing(*await audit.page(page.limit, page.cursor))

    return [
        web.get("/api/v1/allowlist", entries),
        web.put("/api/v1/allowlist/{principal}", grant),
        web.delete("/api/v1/allowlist/{principal}", revoke),
        web.get("/api/v1/audit", records),
    ]
