import asyncio
import time
from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from agent_core.model import ModelError, Models, ModelSpec
from agent_core.slots import AuthoritySet
from agent_core.slots.model_router import HealthyFirst
from tests.agent_core.support import Decides
from tests.fakes.model import Fail, FakeModel, Hold
from tests.fakes.model_clients import HASTY, models_of

both_providers = pytest.mark.parametrize("name", ["openai-chat:fake", "anthropic:claude-fake"])


def ask(models):
    return models.complete("Summarise.", "Q1", max_tokens=50)


@pytest.fixture
async def primary():
    async with FakeModel() as fake:
        yield fake


@pytest.fixture
async def spare():
    async with FakeModel("anthropic:claude-fake") as fake:
        fake.on("Q1", "from the spare")
        yield fake


@both_providers
@pytest.mark.parametrize("status", [408, 409, 429, 500, 503, 529])
async def test_a_passing_error_is_tried_three_times_in_all(name, status):
    async with FakeModel(name) as fake, models_of(fake) as models:
        fake.on("Q1", Fail(status))
        with pytest.raises(ModelError, match=f"HTTP {status}"):
            await ask(models)
        assert len(fake.requests) == 3


@pytest.mark.parametrize(
    ("name", "fail", "cause"),
    [
        ("openai-chat:fake", Fail(400), "rejected the request"),
        ("openai-chat:fake", Fail(404), "no such model"),
        ("openai-chat:fake", Fail(429, code="insufficient_quota"), "quota"),
        ("anthropic:claude-fake", Fail(403), "API key"),
        ("anthropic:claude-fake", Fail(429, code="enforced_spend_limit_reached"), "quota"),
    ],
)
async def test_a_lasting_error_is_not_tried_again(name, fail, cause):
    async with FakeModel(name) as fake, models_of(fake) as models:
        fake.on("Q1", fail)
        with pytest.raises(ModelError, match=cause):
            await ask(models)
        assert len(fake.requests) == 1


async def test_a_key_that_the_provider_echoes_reaches_no_message_and_no_log(primary):
    spec = ModelSpec(primary.name, primary.base_url, "sk-wrong-key")
    async with Models([spec]) as models:
        with capture_logs() as logs, pytest.raises(ModelError, match="rejected the API key") as caught:
            await ask(models)
    assert logs
    assert "sk-wrong" not in f"{caught.value} {caught.value.__cause__} {logs} {spec}"


async def test_retry_after_is_waited_out(primary):
    primary.on("Q1", Fail(429, {"Retry-After": "1"}), "at last")
    async with models_of(primary) as models:
        began = time.monotonic()
        assert await ask(models) == "at last"
    assert time.monotonic() - began >= 1


async def test_a_long_retry_after_holds_for_later_calls_and_no_one_waits_for_it(primary):
    primary.on("Q1", Fail(429, {"Retry-After": "90"}), "too early")
    async with models_of(primary) as models:
        for _ in range(2):
            with pytest.raises(ModelError, match="pause"):
                await ask(models)
    assert len(primary.requests) == 1


async def test_the_fallback_answers_and_then_goes_first_while_the_primary_rests(primary, spare):
    primary.on("Q1", Fail(500))
    async with models_of(primary, spare) as models:
        assert [await ask(models), await ask(models)] == ["from the spare"] * 2
    assert len(primary.requests) == 3


async def test_the_primary_serves_again_once_it_has_rested(primary, spare):
    primary.on("Q1", Fail(401), "from the primary")
    async with models_of(primary, spare, slots=[HealthyFirst(rest_seconds=0)]) as models:
        assert [await ask(models), await ask(models)] == ["from the spare", "from the primary"]


async def test_a_silent_server_gives_way_to_the_fallback(primary, spare):
    primary.on("Q1", Hold(asyncio.Event()))
    async with models_of(primary, spare, patience=replace(HASTY, attempts=1, silence=0.5)) as models:
        assert await ask(models) == "from the spare"


async def test_a_server_that_has_gone_is_a_failed_connection():
    async with FakeModel() as gone:
        models = models_of(gone)
    async with models:
        with pytest.raises(ModelError, match="connection"):
            await ask(models)


async def test_another_router_chooses_only_among_the_configured_models(primary, spare):
    router = Decides("core/model_router", {"order": [7, -2, 1]})
    async with models_of(primary, spare, slots=[router]) as models:
        assert await ask(models) == "from the spare"
    assert router.seen[0].payload["purpose"] == "summary"
    assert not primary.requests


@pytest.mark.parametrize(
    "router",
    [
        Decides("core/model_router", {"order": "0"}),
        Decides("core/model_router", {"order": [0]}, AuthoritySet()),
    ],
)
async def test_a_router_that_admits_nothing_calls_no_model(primary, router):
    async with models_of(primary, slots=[router]) as models:
        with pytest.raises(ModelError, match="admitted no model"):
            await ask(models)
    assert not primary.requests
