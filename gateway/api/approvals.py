"""Waiting approvals, and the runs that have ended, over HTTP."""

from aiohttp import web

from gateway.api.middleware import ACTOR
from gateway.api.pages import Page, as_json, listing, slice_of
from gateway.base import Base
from gateway.queue.dead_letters import LETTER_ID


def approval_routes(base: Base) -> list[web.RouteDef]:
    async def waiting(request: web.Request) -> web.Response:
        return slice_of(request, await base.approvals.waiting(), as_json)

    async def decide(request: web.Request) -> web.Response:
        id, approved = request.match_info["id"], request.match_info["act"] == "approve"
        await base.queue.settle(lambda: base.approvals.decide(id, ACTOR, admin=True, approved=approved))
        return web.Response(status=204)

    async def runs(request: web.Request) -> web.Response:
        page = Page.of(request, LETTER_ID)
        return listing(*await base.runs.page(page.limit, page.cursor))

    return [
        web.get("/api/v1/approvals", waiting),
        web.post("/api/v1/approvals/{id}/{act:approve|deny}", decide),
        web.get("/api/v1/runs", runs),
    ]
