"""The rest of the fake's Open API: CardKit, changing and deleting a message, and reading others'."""

import copy
import json
import secrets
from dataclasses import dataclass

from aiohttp import web

from tests.fakes.feishu_api import FeishuApi
from tests.fakes.feishu_content import REQUEST_BYTES, Refusal, read_card

READING = {"im:message:readonly", "im:message.group_msg", "im:resource"}
SCOPES = READING | {"im:message.p2p_msg:readonly", "im:message.group_at_msg:readonly", "cardkit:card:write"}
SCOPES |= {"im:message:send_as_bot", "im:message:update", "im:message:recall"}


@dataclass
class Card:
    json: dict
    sequence: int = 0
    message: str | None = None


class FeishuMessages(FeishuApi):
    def __init__(self):
        super().__init__()
        self.scopes = set(SCOPES)
        self.said = []
        """Each message of a person's, after its sender's id."""
        self.card_writes = 0

    def routes(self):
        cards, messages = "/open-apis/cardkit/v1/cards", "/open-apis/im/v1/messages"
        routes = [
            ("POST", cards, "cardkit:card:write", self._create_card),
            ("PUT", cards + "/{card}", "cardkit:card:write", self._edit),
            ("PUT", cards + "/{card}/elements/{element}/content", "cardkit:card:write", self._edit),
            ("PATCH", messages + "/{id}", "im:message:update", self._edit),
            ("DELETE", messages + "/{id}", "im:message:recall", self._delete),
            ("GET", messages, "im:message:readonly", self._list),
            ("GET", messages + "/{id}", "im:message:readonly", self._list),
            ("GET", messages + "/{id}/resources/{key}", "im:resource", self._download),
            ("GET", "/open-apis/application/v6/scopes", None, self._list_scopes),
        ]
        scoped = (
            web.route(verb, path, self._needing(scope, handler)) for verb, path, scope, handler in routes
        )
        return [*super().routes(), *scoped]

    def revoke_reading(self):
        self.scopes -= READING

    def expire_streams(self):
        for card in self.cards.values():
            card.json["config"]["streaming_mode"] = False

    def _needing(self, scope, handler):
        async def handle(request):
            self._authorize(request)
            if scope and scope not in self.scopes:
                raise Refusal(99991672, f"access denied, {scope} is required")
            return await handler(request)

        return self._counted(handle)

    async def _create_card(self, request):
        self._screened(read_card(layout := json.loads((await request.json())["data"])))
        self.cards[id := secrets.token_hex(8)] = Card(layout)
        return _answer(card_id=id)

    async def _edit(self, request):
        body, where = await request.json(), request.match_info
        if request.content_length > REQUEST_BYTES["interactive"]:
            raise Refusal(200860, "the card is too large")

        def patch():
            self.display(self.messages[where["id"]], **self._screened(read_card(json.loads(body["content"]))))

        return self._perhaps(request, patch if "id" in where else lambda: self._write_card(where, body))

    def _write_card(self, where, body):
        card, self.card_writes = self.cards[where["card"]], self.card_writes + 1
        if not card.sequence < body["sequence"] < 2**31:
            raise Refusal(300317, "the sequence did not increase")
        card.sequence = body["sequence"]
        layout = json.loads(body["card"]["data"]) if "card" in body else copy.deepcopy(card.json)
        if "element" in where:
            if not layout["config"]["streaming_mode"]:
                raise Refusal(300309, "streaming mode is closed")
            [element] = [e for e in layout["body"]["elements"] if e.get("element_id") == where["element"]]
            element["content"] = body["content"]
        fields, card.json = self._screened(read_card(layout)), layout
        if card.message in self.messages:
            self.display(self.messages[card.message], **fields)

    async def _delete(self, request):
        if not (message := self.messages.pop(request.match_info["id"], None)):
            raise Refusal(230011, "the message was withdrawn")
        self.withdraw(message)
        return _answer()

    async def _list(self, request):
        field, wanted = (
            ("message_id", request.match_info["id"])
            if request.match_info
            else ("thread_id", request.query["container_id"])
        )
        items = [
            {
                "message_id": message["message_id"],
                "msg_type": message["message_type"],
                "create_time": message["create_time"],
                "sender": {"id": sender, "id_type": "open_id", "sender_type": "user"},
                "body": {"content": message["content"]},
                "mentions": [each | {"id": each["id"]["open_id"]} for each in message.get("mentions", ())],
            }
            for sender, message in reversed(self.said)
            if message.get(field) == wanted
        ]
        return _answer(items=items[: int(request.query.get("page_size", 20))])

    async def _download(self, request):
        if request.match_info["key"] not in self.files:
            raise Refusal(234003, "the file is not in the message")
        return web.Response(body=self.files[request.match_info["key"]])

    async def _list_scopes(self, request):
        return _answer(scopes=[{"scope_name": scope, "grant_status": 1} for scope in self.scopes])


def _answer(**data):
    return web.json_response({"code": 0, "msg": "success", "data": data})
