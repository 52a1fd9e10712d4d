"""The HTTP transport."""

from collections.abc import Mapping

from aiohttp import web
from slack_sdk.signature import SignatureVerifier

from adapters.slack.receiver import Receiver


class Webhook:
    def __init__(self, verifier: SignatureVerifier, receiver: Receiver) -> None:
        self._verifier = verifier
        self._receiver = receiver

    async def handle(self, request: web.Request) -> web.Response:
        try:
            body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            return _error(413, f"the body is over the limit of {request.client_max_size} bytes")
        except web.RequestPayloadError:
            return _error(400, "the body is not encoded as its headers say")
        if not self._is_signed(body, request.headers):
            # Slack checks the certificate with an unsigned form, and wants only a 200.
            if b"ssl_check=1" in body[:200].split(b"&"):
                return web.Response()
            return _error(401, "the signature is wrong, or its timestamp is over five minutes off")
        answer = await self._receiver.receive(body.decode())
        if not answer.body:
            return web.Response(status=answer.status)
        return web.json_response(text=answer.body, status=answer.status)

    def _is_signed(self, body: bytes, headers: Mapping[str, str]) -> bool:
        try:
            return self._verifier.is_valid_request(body, headers)
        except OverflowError:  # A timestamp too large to compare with the clock.
            return False


def _error(status: int, cause: str) -> web.Response:
    return web.json_response({"error": cause}, status=status)
