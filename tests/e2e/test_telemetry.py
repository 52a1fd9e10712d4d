"""Metrics, logs and spans: they tell the truth, and hold no one's words."""

import json
import math

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.deployment import ADMIN_TOKEN, Chat, unique
from tests.fakes.model import Call, Fail
from tests.fakes.model_wire import INPUT_TOKENS
from tests.fakes.server import FakeServer
from tests.services import RedisServer


async def scrape(on, replica):
    """Each sample by its name and its labels' values."""
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    async with on.http.get(f"{replica.url}/metrics", headers=headers) as response:
        families = text_string_to_metric_families(await response.text())
    return {
        " ".join([sample.name.removeprefix("menshen_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


async def test_metrics_count_what_happened(on, settled):
    chat = Chat(on, on.slack, replica := await on.serve(on.slack, MENSHEN_MAX_WORKER_TURNS=1))
    assert (await on.api(replica, "GET", "/metrics", token=None))[0] == 401
    turn = await chat.begin()
    on.model.on(failing := unique(), Fail(400))
    await chat.send("bob", failing)
    busy = await scrape(on, replica)
    assert (busy["queue_depth"], busy["queue_running"], busy["redis_up"]) == (2, 1, 1)
    assert busy["queue_age_seconds"] > 0

    turn.release.set()
    await chat.send("eve", "let me in")
    await settled()
    found = await scrape(on, replica)
    expected = {
        "turns_total answered slack": 1,
        "turns_total failed slack": 1,
        "refusals_total stranger": 1,
        "takeovers_total": 0,
        f"tokens_total input {on.model.name}": INPUT_TOKENS,
        "store_seconds_count slack": 3,
        "turn_seconds_count slack": 2,
        "reply_seconds_count slack": 2,
        "queue_depth": 0,
        "queue_age_seconds": 0,
        "dead_letters": 0,
    }
    assert {name: found.get(name) for name in expected} == expected


async def test_an_unreadable_queue_does_not_look_empty(on, redis_program):
    with RedisServer(redis_program, on.folder) as server:
        replica = await on.serve(MENSHEN_REDIS_URL=server.url)
        server.kill()
        found = await scrape(on, replica)
        await replica.stop()
    assert found["redis_up"] == 0 and math.isnan(found["queue_depth"])


class Collector(FakeServer):
    received = b""

    def routes(self):
        async def receive(request):
            self.received += await request.read()  # Protocol buffers merge by concatenation.
            return web.Response()

        return [web.post("/v1/traces", receive)]

    def spans(self):
        resources = ExportTraceServiceRequest.FromString(self.received).resource_spans
        return [span for each in resources for scope in each.scope_spans for span in scope.spans]


@pytest.mark.heavy
async def test_logs_and_spans_follow_a_turn_and_hold_no_text(on, settled):
    async with Collector() as collector:
        telemetry = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "MENSHEN_LOG_LEVEL": "debug"}
        chat = Chat(on, on.feishu, process := await on.serve_process(on.feishu, **telemetry))
        steps = [Fail(500, message="walrus"), Call("read_project_file", {"path": "walrus.py"})]
        marker = await chat.ask("ann", "where is the walrus?", steps=steps)
        await settled()
        process.terminate()
        await process.wait()

    log = process.log.read_text()
    [done] = [line for line in map(json.loads, log.splitlines()) if line["event"] == "the job is done"]
    spans = collector.spans()
    assert {span.name for span in spans} == {"admit", "turn", "model", "tool", "deliver"}
    assert len({span.trace_id for span in spans}) == 1
    [turn] = [span for span in spans if span.name == "turn"]
    assert done["turn"] in [attribute.value.string_value for attribute in turn.attributes]
    for text in ("walrus", marker):
        assert text not in log and text.encode() not in collector.received
