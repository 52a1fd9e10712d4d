"""`openai:NAME` speaks the Responses API."""

import json

from aiohttp import web

from agent_core.model.request import Request
from agent_core.tools.notes import note_finding
from agent_core.transcript import Turn
from tests.agent_core.support import MEMBER
from tests.fakes.model import FakeModel
from tests.fakes.model_clients import models_of

THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "note_finding", "arguments": ""}
RESPONSE = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-5.6", "output": []}
END = {"type": "response.completed", "response": RESPONSE | {"status": "completed"}}


class Responses(FakeModel):
    def __init__(self, *streams):
        super().__init__("openai:gpt-5.6")
        self._streams = iter(streams)

    def routes(self):
        return [web.post("/v1/responses", self._respond)]

    async def _respond(self, request):
        self.requests.append(await request.json())
        events = [{"type": "response.created", "response": RESPONSE}, *next(self._streams)]
        body = "".join(f"data: {json.dumps({'output_index': 0} | event)}\n\n" for event in events)
        return web.Response(text=body, content_type="text/event-stream")


def text(words):
    return {"type": "response.output_text.delta", "item_id": "msg_1", "content_index": 0, "delta": words}


async def test_sealed_reasoning_goes_back_with_its_call_and_a_broken_stream_is_asked_for_again():
    calling = [
        {"type": "response.output_item.added", "item": THOUGHT},
        {"type": "response.output_item.done", "item": THOUGHT},
        {"type": "response.output_item.added", "item": CALL},
        {"type": "response.function_call_arguments.delta", "item_id": "fc_1", "delta": '{"finding": "x"}'},
        END,
    ]
    turn = Turn("Q1")
    request = Request("Be brief.", [turn], 100, [note_finding], temperature=0.7)
    async with Responses(calling, [text("half")], [text("whole"), END]) as fake, models_of(fake) as models:
        turn.rounds.append(await models.respond(request, MEMBER))
        turn.calls[0].result = "Pinned."
        assert (await models.respond(request, MEMBER)).text == "whole"
    *_, thought, call, result = fake.requests[-1]["input"]
    assert (thought["encrypted_content"], call["id"], result["output"]) == ("sealed", "fc_1", "Pinned.")
    assert json.loads(call["arguments"]) == {"finding": "x"}
    assert "temperature" not in fake.requests[-1]
