"""What the bot remembers, and who gets to see it."""

import re

from tests.deployment import Chat
from tests.fakes.server import until


async def test_history_and_facts_outlast_a_restart(on, chat, fake):
    await chat.ask("ann", "my badge is zebra")
    await chat.reply_to("ann", "/remember my editor is helix")
    await chat.replica.stop()
    chat = Chat(on, fake, await on.serve(fake))
    prompt = chat.prompt(await chat.ask("ann", "which editor?"))
    assert "zebra" in prompt and "helix" in prompt


async def test_private_memory_reaches_no_one_else_and_no_group(chat):
    await chat.ask("ann", "my badge is zebra")
    await chat.reply_to("ann", "/remember my editor is helix")
    for user, group in (("bob", None), ("bob", "team"), ("ann", "team")):
        seen = chat.prompt(await chat.ask(user, "which editor and badge?", group))
        seen += await chat.reply_to(user, "/memory", group)
        assert "zebra" not in seen and "helix" not in seen
    assert "helix" in await chat.reply_to("ann", "/memory")


async def test_what_was_said_in_a_group_is_recalled_only_there_and_in_private(chat):
    await chat.reply_to("ann", "/remember my service is payments", "team")
    for user, group, recalled in (
        ("ann", "team", True),
        ("ann", None, True),
        ("ann", "other", False),
        ("bob", "team", False),
    ):
        assert ("payments" in chat.prompt(await chat.ask(user, "which service?", group))) is recalled


async def test_a_shared_conversation_names_each_speaker_and_threads_stay_apart(chat, fake):
    await chat.ask("ann", "I chose kafka", "team", thread="one")
    prompt = chat.prompt(await chat.ask("bob", "why?", "team", thread="one"))
    assert "kafka" in prompt and fake.principal("ann") in prompt and fake.principal("bob") in prompt
    assert "kafka" not in chat.prompt(await chat.ask("bob", "why?", "team", thread="two"))


async def test_a_slash_command_in_a_channel_is_private_to_its_sender(on):
    chat = Chat(on, on.slack, await on.serve(on.slack))
    await chat.reply_to("ann", "!remember my editor is helix")
    for user, recalled in (("ann", True), ("bob", False)):
        await on.slack.command(
            user, f"{user} likes quince; editor? {(marker := chat.expect())}", gateway=chat.url
        )
        await chat.answer(marker)
        assert ("helix" in chat.prompt(marker)) is ("ann likes" in chat.prompt(marker)) is recalled
    assert "quince" not in chat.prompt(await chat.ask("ann", group="team"))


async def test_new_starts_afresh_and_the_old_turns_become_a_summary(on, settled):
    chat = Chat(on, on.feishu, await on.serve(on.feishu))
    marker = await chat.ask("ann", "how are refunds rounded?")
    summary, facts = "Ann asked about rounding refunds.", '{"facts": []}'
    on.model.on(marker, lambda request: facts if "known" in request["messages"][-1]["content"] else summary)
    await chat.reply_to("ann", "/new")
    await until(lambda: len(on.model.asked(marker)) == 3)
    await settled()
    assert summary in await chat.reply_to("ann", "/memory")
    prompt = chat.prompt(await chat.ask("ann", "and refunds again?"))
    assert summary in prompt and marker not in prompt


async def test_a_user_can_erase_one_fact_or_everything(chat, settled, stored):
    id = re.search(r"Remembered as `(\w+)`", await chat.reply_to("ann", "/remember my editor is helix"))[1]
    assert "no memory" in await chat.reply_to("bob", f"/forget {id}")
    assert "no memory" in await chat.reply_to("ann", f"/forget {id}", "team")
    assert "Forgotten" in await chat.reply_to("ann", f"/forget {id}")
    await chat.reply_to("ann", "/remember my shell is nushell")
    await chat.ask("ann", "my badge is zebra", "team", thread="one")
    await chat.ask("bob", "my badge is okapi", "team", thread="one")
    assert "Usage" in await chat.reply_to("ann", "/forget")
    await chat.reply_to("ann", "/forget all")
    await settled()
    left = await stored()
    assert not any(word in left for word in ("helix", "nushell", "zebra")) and "okapi" in left


async def test_a_bound_chat_recalls_nothing_learnt_with_wider_access(on):
    (on.folder / "menshen.toml").write_text(f'[chats."{on.slack.group("team")}"]\nrepos = ["shop"]')
    chat = Chat(on, on.slack, await on.serve(on.slack))
    await chat.reply_to("ann", "!remember the vault code is in safe.py")
    await on.slack.command("ann", f"where is the vault code? {(marker := chat.expect())}", gateway=chat.url)
    await chat.answer(marker)
    assert "safe.py" not in chat.prompt(marker)


async def test_a_fact_is_shown_as_it_was_typed_and_has_a_limit(chat):
    fact = "I use __init__ and *args with [x](y) in `a|b`"
    await chat.reply_to("ann", f"/remember {fact}")
    assert fact in await chat.reply_to("ann", "/memory")
    assert "at most 500" in await chat.reply_to("ann", "/remember " + "x" * 501)
    assert "已记住" in await chat.reply_to("ann", "/remember 我负责支付服务")
