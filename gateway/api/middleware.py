"""Refuses oversized and unauthorised requests, and gives every error one JSON form."""

import hmac
from typing import TypeVar

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import BaseModel, ValidationError
from redis.exceptions import RedisError

from agent_core.code import CodeError
from agent_core.knowledge import KnowledgeError
from gateway.words import Problem

log = structlog.get_logger()

Body = TypeVar("Body", bound=BaseModel)

ACTOR = "api"
"""Whoever holds the admin token, in the audit log."""

STATUS = {
    "no_such_entry": 404,
    "no_such_letter": 404,
    "no_such_request": 404,
    "no_such_approval": 404,
    "approve_at_terminal": 409,
    "no_room_in_queue": 409,
    "no_room_to_replay": 409,
    "entry_fixed": 409,
    "last_admin": 409,
    "allowlist_full": 409,
    "contended": 409,
}


def error(status: int, cause: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": cause}, status=status, headers=headers)


@web.middleware
async def errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    too_large = f"The body is over the limit of {request.client_max_size} bytes (MENSHEN_MAX_BODY_BYTES)."
    if (request.content_length or 0) > request.client_max_size:
        return error(413, too_large)
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        return error(413, too_large)
    except web.HTTPError as refusal:
        allow = {name: value for name, value in refusal.headers.items() if name == "Allow"}
        return error(refusal.status, refusal.text or refusal.reason, allow)
    except (web.RequestPayloadError, ConnectionResetError):
        return error(400, "The body could not be read.")
    except Problem as problem:
        return error(STATUS.get(problem.phrase, 400), str(problem))
    except KnowledgeError as refusal:
        return error({"invalid": 400, "missing": 404}.get(refusal.cause, 409), str(refusal))
    except CodeError as failure:
        return error(503, str(failure))
    except RedisError:
        return error(503, "Redis is unavailable.")
    except Exception:
        log.exception("a request failed", path=request.path)
        return error(500, "The gateway failed; its log has the cause.")


def bad_request(invalid: ValidationError) -> web.HTTPBadRequest:
    first = invalid.errors()[0]
    return web.HTTPBadRequest(text=f"{'.'.join(map(str, first['loc']))[:80] or 'body'}: {first['msg']}.")


async def body_of(request: web.Request, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(await request.read() or "{}")
    except ValidationError as invalid:
        raise bad_request(invalid) from None


def bearer(token: str) -> Middleware:
    """The API and the metrics need the admin token."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith(("/api/", "/metrics")):
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            if not (
                scheme.lower() == "bearer"
                and hmac.compare_digest(given.encode(errors="replace"), token.encode())
            ):
                cause = "Send the admin token (MENSHEN_ADMIN_TOKEN) as a bearer token."
                return error(401, cause, {"WWW-Authenticate": "Bearer"})
        return await handler(request)

    return check
