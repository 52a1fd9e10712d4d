"""`manifest` and `doctor`."""

import json

import pytest

from gateway.doctor import examine
from gateway.settings.sources import load_settings
from tests.fakes import feishu_messages, slack_api
from tests.fakes.server import free_port


async def failures(on, *platforms, **overrides):
    settings = load_settings(
        on.variables(platforms, "socket", **{"MENSHEN_RUN_COMMANDS": "false"} | overrides), on.folder
    )
    return {subject: text async for subject, (verdict, text) in examine(settings) if verdict == "FAILED"}


@pytest.mark.heavy
async def test_the_manifests_ask_for_what_the_fakes_require(on):
    slack = json.loads((await on.cli("manifest", "slack", "--url", "https://bot.example.com/")).out)
    assert set(slack["oauth_config"]["scopes"]["bot"]) == slack_api.SCOPES
    assert [it["command"] for it in slack["features"]["slash_commands"]] == ["/ask", "/menshen"]
    assert slack["settings"]["interactivity"]["request_url"] == "https://bot.example.com/slack/events"
    feishu = await on.cli("manifest", "feishu")
    assert set(json.loads(feishu.out)["scopes"]["tenant"]) == feishu_messages.SCOPES
    assert "im.message.receive_v1" in feishu.err and "card.action.trigger" in feishu.err


@pytest.mark.heavy
async def test_doctor_exits_with_zero_only_if_all_is_well(on):
    assert await failures(on, on.feishu, on.slack) == {}
    well = await on.cli("doctor", MENSHEN_RUN_COMMANDS="false")
    assert well.code == 0 and "openai-chat:fake answers" in well.out
    ill = await on.cli("doctor", MENSHEN_RUN_COMMANDS="false", MENSHEN_MODEL_API_KEY="sk-wrong-secret")
    assert ill.code == 1 and "MENSHEN_MODEL_API_KEY" in ill.out and "sk-wrong" not in ill.out + ill.err


async def test_each_failure_names_its_setting_and_hides_no_other(on, monkeypatch):
    (on.folder / "menshen.toml").write_text('[mcp.dead]\ncommand = ["/nonexistent"]\n')
    monkeypatch.setattr("agent_core.shell.sandbox.SYSTEM", ())
    on.feishu.scopes.remove("cardkit:card:write")
    wrong = {
        "MENSHEN_REDIS_URL": f"redis://127.0.0.1:{free_port()}",
        "MENSHEN_REPOS": on.folder / "nowhere",
        "MENSHEN_MODEL_BASE_URL": f"{on.model.url}/nowhere",
        "SLACK_APP_TOKEN": "xapp-wrong",
        "MENSHEN_RUN_COMMANDS": "true",
    }
    found = await failures(on, on.feishu, on.slack, **wrong)
    assert list(found) == ["Redis", "code", "model", "feishu", "slack", "sandbox", "MCP"]
    assert all(name in str(found) for name in (*wrong, "lacks cardkit:card:write", "mcp.dead"))
