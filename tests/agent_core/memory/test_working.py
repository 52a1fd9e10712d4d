import math

import pytest

from agent_core.memory import MemoryLimits, Place
from tests.agent_core.memory.world import DAY, MEMBER, PREFIX, direct, fact, group

ANN = direct("ann")


async def test_payloads_come_back_whole_and_oldest_first(world):
    payloads = ["", 'two\nlines "quoted" \\ \x00 \u2028', "门神🙂" * 8000]
    for payload in payloads:
        await world.say(ANN, "a\nquestion", payload=payload)
    assert await world.turns(ANN) == payloads


async def test_a_shared_conversation_holds_every_speakers_turns_and_no_other_threads(world):
    await world.say(group("ann"), "one")
    await world.say(group("bob"), "two")
    await world.say(group("bob", thread="2"), "elsewhere")
    assert await world.turns(group("cat")) == ["one", "two"]


async def test_an_overflowing_turn_is_summarised_while_the_recent_ones_stay(world):
    world.configure(working_turns=2)
    await world.say(ANN, "one")
    await world.say(ANN, "two")
    assert await world.memory.due(10) == []
    await world.say(ANN, "three")
    assert await world.work() == 1
    assert await world.turns(ANN) == ["two", "three"]
    assert await world.listed(ANN) == ["one ok two ok three ok"]
    assert await world.idle() == 0


async def test_a_restart_clears_the_history_at_once_and_summarises_it_later(world):
    await world.say(ANN, "old")
    await world.restart(ANN)
    assert await world.turns(ANN) == []
    assert world.model.prompts == []
    await world.say(ANN, "new")
    assert await world.work() == 1
    assert "old" in (await world.listed(ANN))[0]
    assert await world.turns(ANN) == ["new"]


async def test_restarting_an_empty_conversation_schedules_nothing(world):
    await world.restart(ANN)
    assert await world.idle() == 0


async def test_a_turn_past_its_retention_is_not_recalled_and_is_then_deleted(world):
    await world.say(group("ann"), "ancient")
    world.now += 6 * DAY
    await world.say(group("bob"), "recent")
    world.now += DAY
    assert await world.turns(group("bob")) == ["recent"]
    await world.work()
    assert "ancient" not in await world.stored()


async def test_every_key_has_the_prefix_and_an_expiry_and_every_list_its_cap(world):
    world.configure(working_turns=2, waiting_turns=4)
    world.model.finds(fact("likes tea"))
    await world.say(group("bob"), "hello")
    await world.say(group("ann"), "hello")
    await world.idle()
    await world.erase("bob")
    for number in range(9):
        await world.say(ANN, f"turn {number}")
    for key in await world.redis.keys():
        assert key.startswith(PREFIX)
        assert await world.redis.ttl(key) > 0, key
    assert await world.redis.llen(f"{PREFIX}memory:turns:dm-ann") == 2
    assert await world.redis.llen(f"{PREFIX}memory:waiting:dm-ann") == 4


async def test_nothing_is_written_until_the_caller_commits(world):
    await world.say(ANN, "hello")
    item = (await world.remember(ANN, "likes tea")).item
    world.now += DAY
    before, memory = await world.stored(), world.memory
    memory.record(ANN, question="q", answer="a", payload="p")
    await memory.recall(ANN, "tea", ceiling=MEMBER, tokens=100)
    await memory.restart(ANN)
    await memory.consolidate((await memory.due(1))[0].conversation)
    await memory.remember(ANN, "likes coffee")
    await memory.forget(ANN, item.id)
    await memory.erase("ann")
    assert await world.stored() == before


async def test_a_recall_is_one_round_trip_of_two_commands(world, monkeypatch):
    await world.say(ANN, "hello")
    await world.remember(ANN, "likes tea")
    connection, sent = world.redis.connection_pool.connection_class, []
    send = connection.send_packed_command

    async def counted(self, command, *args, **options):
        sent.append(command)
        await send(self, command, *args, **options)

    await world.redis.config_resetstat()
    with monkeypatch.context() as patch:
        patch.setattr(connection, "send_packed_command", counted)
        assert await world.recalled(ANN, "tea") == ["likes tea"]
    stats = await world.redis.info("commandstats")
    assert len(sent) == 1
    assert {name for name in stats if "config" not in name} == {"cmdstat_lrange", "cmdstat_mget"}


async def test_names_that_look_like_keys_or_patterns_stay_names(world):
    odd = Place("*", "dm-ann\n*", "{ann}", True)
    await world.say(ANN, "mine")
    await world.say(odd, "odd")
    assert await world.idle() == 2
    await world.erase("*")
    assert (await world.turns(ANN), await world.turns(odd)) == (["mine"], [])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_facts", 0),
        ("fact_days", -1),
        ("episode_days", math.inf),
        ("retry_seconds", math.nan),
        ("waiting_turns", 20),
        ("idle_seconds", 7 * DAY),
    ],
)
def test_a_senseless_limit_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        MemoryLimits(**{name: value})
