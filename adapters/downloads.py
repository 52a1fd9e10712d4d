"""Reads a file's body, and stops at the limit whatever its headers said."""

from aiohttp import ClientResponse

from adapters.errors import Unreadable


async def read_bounded(response: ClientResponse, most_bytes: int) -> bytes:
    if (response.content_length or 0) > most_bytes:
        raise Unreadable("too_large")
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > most_bytes:
            raise Unreadable("too_large")
    return bytes(body)
