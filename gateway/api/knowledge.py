"""The review of knowledge, over HTTP."""

from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web
from pydantic import BaseModel, PositiveInt

from agent_core.code import Codebase
from agent_core.knowledge import Anchor, Entry
from agent_core.storage import Change
from gateway.api.middleware import ACTOR, body_of
from gateway.api.pages import slice_of
from gateway.api.search import on_worker
from gateway.base import Base
from gateway.knowledge.views import as_text, diff


class Seen(BaseModel, extra="forbid"):
    version: PositiveInt | None = None


class Edit(BaseModel, extra="allow"):
    """Beside the version, any of an entry's fields, and `sources`."""

    version: PositiveInt


def knowledge_routes(base: Base, codebase: Codebase | None) -> list[web.RouteDef]:
    async def entries(request: web.Request) -> web.Response:
        return slice_of(request, await base.reviews.listing(request.query.get("state") or "all"), described)

    async def entry(request: web.Request) -> web.Response:
        return web.json_response(described(await base.knowledge.get(request.match_info["id"])))

    async def versions(request: web.Request) -> web.Response:
        return slice_of(request, await base.knowledge.versions(request.match_info["id"]), described)

    async def act(request: web.Request) -> web.Response:
        name: Any = request.match_info["act"]
        seen = await body_of(request, Seen)
        return await commit(lambda: base.reviews.act(name, request.match_info["id"], seen.version, ACTOR))

    async def edit(request: web.Request) -> web.Response:
        body, code = await body_of(request, Edit), await on_worker(codebase).snapshot()
        id, fields = request.match_info["id"], body.model_extra or {}
        return await commit(lambda: base.reviews.edit(id, body.version, fields, ACTOR, code))

    async def commit(plan: Callable[[], Awaitable[tuple[Entry, Change]]]) -> web.Response:
        return web.json_response(described(await base.store.settle(plan)))

    return [
        web.get("/api/v1/knowledge", entries),
        web.get("/api/v1/knowledge/{id}", entry),
        web.patch("/api/v1/knowledge/{id}", edit),
        web.get("/api/v1/knowledge/{id}/versions", versions),
        web.post("/api/v1/knowledge/{id}/{act:approve|reject|retire}", act),
    ]


def described(entry: Entry) -> dict[str, Any]:
    facts = entry.model_dump(mode="json", exclude={"content", "anchors", "proposal", "revision"})
    proposal = None
    if it := entry.proposal:
        proposal = it.model_dump(mode="json", include={"action", "reason", "author", "content"})
        proposal |= {
            "diff": diff(as_text(entry.content), as_text(it.content)),
            "sources": _sources(it.anchors),
        }
    return (
        facts
        | entry.content.model_dump(mode="json")
        | {"sources": _sources(entry.anchors), "proposal": proposal}
    )


def _sources(anchors: tuple[Anchor, ...]) -> list[dict[str, Any]]:
    return [
        anchor.model_dump(include={"repo", "path", "start", "end", "text", "commit"})
        | {"diff": None if anchor.replacement is None else diff(anchor.text, anchor.replacement)}
        for anchor in anchors
    ]
