"""A growing message: a streaming card, or without CardKit's scope an ordinary card that is replaced."""

import asyncio
import itertools
import json
import time
from contextlib import suppress
from typing import Any

import structlog
from lark_oapi.api.cardkit.v1 import ContentCardElementRequest, CreateCardRequest, UpdateCardRequest
from lark_oapi.api.im.v1 import DeleteMessageRequest, PatchMessageRequest

from adapters.errors import PassingError, PermanentError
from adapters.feishu import rendering, reply
from adapters.feishu.api import Api, Refused
from adapters.markdown import off_loop
from adapters.messages import Destination, Draft, Part
from adapters.ports import Notes

log = structlog.get_logger()

_ORDINARY = "ordinary"
_STREAM_ENDED = {200850, 200510, 300309}
_STALE_SEQUENCE = 300317
_WRITES_A_WORKER = 100_000
_REST_SECONDS = 600


class CardKit:
    """After a refusal it is left alone for a while, or every draft would cost a call that fails."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self._resting_until = 0.0

    async def create(self, layout: str) -> str | None:
        if time.monotonic() < self._resting_until:
            return None
        request = CreateCardRequest.builder().request_body({"type": "card_json", "data": layout}).build()
        try:
            return (await self.api.call(request)).card_id or None
        except Refused as refusal:
            log.warning("feishu_cannot_stream", cause=str(refusal), needs="cardkit:card:write")
            self._resting_until = time.monotonic() + _REST_SECONDS
            return None


class CardCanvas:
    def __init__(
        self, cards: CardKit, key: str, destination: Destination, notes: Notes, *, inherited: bool
    ) -> None:
        self._cards, self._api = cards, cards.api
        self._key, self._destination, self._notes = key, destination, notes
        # Each worker numbers its writes above all of the one before, so Feishu refuses that one's late ones.
        worker = int(notes.recall("draft:worker") or 0) + 1 if inherited else 0
        if inherited:
            notes.note("draft:worker", str(worker))
        self._sequence = itertools.count(worker * _WRITES_A_WORKER + 1)
        self._streaming = True
        self._in_flight = False

    async def show(self, draft: Draft) -> None:
        text = await off_loop(lambda: rendering.draft_text(draft), draft.markdown)
        layout = rendering.layout(text, draft.buttons)
        if not self._notes.recall("draft:card"):
            # No one sees a card until it is sent, so its id is stored first.
            card = await self._cards.create(rendering.layout(text, draft.buttons, streaming=True))
            self._notes.note("draft:card", card or _ORDINARY)
            await self._notes.permit()
            await self._message(layout)
            return
        try:
            await self._message(layout)
            if not await self._stream(text):
                await self._replace(layout)
        except Refused as refusal:
            raise PermanentError(f"Feishu refused the draft ({refusal})") from None

    async def finish(self, part: Part) -> str | None:
        if not self._notes.recall("draft:card"):
            return None
        layout = (await off_loop(lambda: rendering.card(part.markdown, part.buttons), part.markdown)).body
        with suppress(Refused, PermanentError):
            id = await self._message(layout)
            if not self._in_flight:
                await self._replace(layout)
                return id
        if id := self._notes.recall("draft:message") or "":
            with suppress(Refused):
                await self._api.call(DeleteMessageRequest.builder().message_id(id).build())
        return None

    @property
    def _card(self) -> str | None:
        card = self._notes.recall("draft:card")
        return None if card == _ORDINARY else card

    async def _message(self, layout: str) -> str:
        """Its id. If that is not known, sending again finds it, since Feishu shows one for each uuid."""
        if (id := self._notes.recall("draft:message")) is None:
            entity = self._card and json.dumps({"type": "card", "data": {"card_id": self._card}})
            part = Part(key=self._key, index=0, markdown="")
            id = await reply.send(
                self._api, part, self._destination, rendering.Content("interactive", entity or layout)
            )
            self._notes.note("draft:message", id)
        return id

    async def _stream(self, text: str) -> bool:
        """False if it does not stream, as no card does after ten minutes."""
        if not (self._card and self._streaming):
            return False
        request = ContentCardElementRequest.builder().card_id(self._card).element_id(rendering.TEXT_ELEMENT)
        try:
            await self._write(request, {"content": text})
        except Refused as refusal:
            if refusal.code not in _STREAM_ENDED:
                raise
            self._streaming = False
        return self._streaming

    async def _replace(self, layout: str) -> None:
        if self._card:
            update = UpdateCardRequest.builder().card_id(self._card)
            await self._write(update, {"card": {"type": "card_json", "data": layout}})
            return
        request = PatchMessageRequest.builder().message_id(self._notes.recall("draft:message"))
        try:
            await self._api.call(request.request_body({"content": layout}).build())
        except asyncio.CancelledError:  # It has no number, so it could still land, on top of the answer.
            self._in_flight = True
            raise

    async def _write(self, request: Any, body: dict[str, object]) -> None:
        """Finish the SDK's builder of a write to the card, with the next number."""
        try:
            await self._api.call(request.request_body(body | {"sequence": next(self._sequence)}).build())
        except Refused as refusal:
            # The HTTP client repeated a write that had landed, or a successor has the card.
            if refusal.code == _STALE_SEQUENCE:
                raise PassingError(f"Feishu has a later write to the card ({refusal})") from None
            raise
