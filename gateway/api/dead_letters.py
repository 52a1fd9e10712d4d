"""The dead letters, over HTTP."""

from aiohttp import web

from gateway.api.middleware import ACTOR
from gateway.api.pages import Page, listing
from gateway.queue.dead_letters import LETTER_ID, DeadLetters


def dead_letter_routes(letters: DeadLetters) -> list[web.RouteDef]:
    async def list_letters(request: web.Request) -> web.Response:
        page = Page.of(request, LETTER_ID)
        return listing(*await letters.page(page.limit, page.cursor))

    async def replay(request: web.Request) -> web.Response:
        await letters.replay(request.match_info["id"], ACTOR)
        return web.Response(status=204)

    async def drop(request: web.Request) -> web.Response:
        await letters.drop(request.match_info["id"], ACTOR)
        return web.Response(status=204)

    return [
        web.get("/api/v1/dead-letters", list_letters),
        web.post("/api/v1/dead-letters/{id}/replay", replay),
        web.delete("/api/v1/dead-letters/{id}", drop),
    ]
