"""Daily token budgets, and `/usage`."""

import asyncio
import re

from tests.deployment import Chat, unique
from tests.fakes.model import Call, Fail, Hold, Stream
from tests.fakes.model_wire import INPUT_TOKENS
from tests.fakes.server import until

ONE_CALL = INPUT_TOKENS + Stream().output_tokens
SPENT = "Too little of the token budget"


async def usage(chat, user):
    """The user's tokens and everyone's."""
    found = re.search(r"used ([\d,]+) of .* together ([\d,]+) of", await chat.reply_to(user, "/usage"))
    return [int(number.replace(",", "")) for number in found.groups()]


async def test_usage_counts_what_each_call_really_cost(chat, redis):
    await chat.ask("ann", steps=[Call("get_project_overview")])
    await chat.ask("bob", steps=[Fail(500)])
    assert await usage(chat, "ann") == [2 * ONE_CALL, 3 * ONE_CALL]
    assert await usage(chat, "bob") == [ONE_CALL, 3 * ONE_CALL]
    keys = await redis.keys("menshen:tokens:*")
    assert len(keys) == 3 and min([await redis.ttl(key) for key in keys]) > 86_400


async def test_a_user_past_the_budget_is_told_and_others_go_on(on):
    chat = Chat(on, on.slack, await on.serve(on.slack, MENSHEN_USER_DAILY_TOKENS=50_000))
    on.model.on(costly := unique(), Stream([f"Answer to {costly}"], output_tokens=49_000))
    await chat.reply_to("ann", costly)
    told = await chat.reply_to("ann", refused := chat.expect())
    assert SPENT in told and "MENSHEN_USER_DAILY_TOKENS=50000" in told
    assert not on.model.asked(refused)
    await chat.ask("bob")
    assert (await usage(chat, "ann"))[0] == 49_000 + INPUT_TOKENS


async def test_replicas_cannot_overspend_together(on, redis, settled):
    users, limit, fake = [f"user{n}" for n in range(16)], 40_000, on.feishu
    settings = {
        "MENSHEN_DAILY_TOKENS": limit,
        "MENSHEN_MAX_WORKER_TURNS": 8,
        "MENSHEN_ALLOWED_USERS": ",".join(map(fake.principal, users)),
    }
    chats = [Chat(on, fake, await on.serve(fake, **settings)) for _ in range(2)]
    longest = Stream(["An answer"], output_tokens=4096)
    on.model.on("question", Hold(release := asyncio.Event(), longest))
    await asyncio.gather(*(chats[n % 2].send(user, f"question {n}") for n, user in enumerate(users)))
    await until(lambda: len(on.model.requests) + len(fake.holding(SPENT)) == len(users))
    release.set()
    await settled()
    answers = len(fake.holding("An answer"))
    assert answers >= 2 and len(fake.holding(f"MENSHEN_DAILY_TOKENS={limit}")) == len(users) - answers
    assert (await usage(chats[0], users[0]))[1] == answers * (4096 + INPUT_TOKENS) <= limit


async def test_stopping_a_turn_does_not_make_it_free(chat, settled):
    await chat.begin()
    await chat.send("ann", "/stop")
    await settled()
    assert (await usage(chat, "ann"))[0] > 4096
