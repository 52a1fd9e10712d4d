"""What the bot says around a model's answer, or in place of it, is in the asker's language."""

import pytest

from tests.deployment import Chat
from tests.fakes.model import Stream


@pytest.mark.parametrize(
    ("question", "mark", "notice"),
    [("where is it?", "(unverified)", "was cut off"), ("在哪里？", "（未经核实，unverified）", "已被截断")],
)
async def test_a_false_citation_and_a_cut_are_marked(chat, question, mark, notice):
    cut = Stream(["billing/invoice.py:90 x"], finish="length")
    chat.model.on(question, cut, cut)
    reply = await chat.reply_to("ann", question)
    assert f"billing/invoice.py:90 {mark} x" in reply and notice in reply


@pytest.mark.parametrize(("question", "notice"), [("who?", "content filter"), ("找谁？", "内容审查")])
async def test_a_filtered_answer_is_replaced_by_a_notice(on, question, notice):
    chat = Chat(on, on.feishu, await on.serve(on.feishu))
    on.feishu.forbidden_words.add("ann@example.com")
    on.model.on(question, "ann@example.com")
    assert notice in await chat.reply_to("ann", question)


@pytest.mark.parametrize(("question", "apology"), [("why?", "not stored"), ("为什么？", "未能保存")])
async def test_a_command_that_meets_an_unexpected_error_gets_an_apology(on, redis, question, apology):
    replica = await on.serve(on.slack)
    await redis.hset("menshen:allowlist", on.slack.principal("ann"), "damaged")
    assert await on.slack.command("ann", question, gateway=replica.url)
    [told] = on.slack.shown
    assert apology in told.text and told.private
