import asyncio

import pytest

from agent_core.storage import Change
from tests.agent_core.memory.world import DAY, direct, fact, group

ANN = direct("ann")


def during_the_summary(world, action):
    """Do something, once, while the model is writing."""
    summarise = world.model.summarise

    async def interrupted(turns):
        world.model.summarise = summarise
        await action()
        return summarise(turns)

    world.model.summarise = interrupted


async def test_a_conversation_is_summarised_once_it_has_been_idle_and_keeps_its_history(world):
    await world.say(ANN, "one")
    world.now += 1700
    await world.say(ANN, "two")
    world.now += 1700
    assert await world.work() == 0
    world.now += 100
    assert await world.work() == 1
    assert (await world.listed(ANN), await world.turns(ANN)) == (["one ok two ok"], ["one", "two"])
    assert await world.idle() == 0
    await world.say(ANN, "three")
    await world.idle()
    assert await world.listed(ANN) == ["three ok", "one ok two ok"]


async def test_each_speakers_episode_and_facts_come_from_their_own_turns(world):
    world.model.extract = lambda material: {"facts": [fact(" ".join(material["messages"].values()))]}
    await world.say(group("ann"), "ann-words", "bot-to-ann", "tool-output")
    await world.say(group("bob"), "bob-words", "bot-to-bob", "tool-output")
    await world.idle()
    for user in ("ann", "bob"):
        assert await world.listed(group(user), "episode") == [f"{user}-words bot-to-{user}"]
        assert await world.listed(group(user), "fact") == [f"{user}-words"]
    assert not any("tool-output" in prompt for prompt in world.model.prompts)
    assert not any("bot-to" in prompt for prompt in world.model.prompts if '"messages"' in prompt)


async def test_a_fact_found_in_a_summary_replaces_an_earlier_one(world):
    await world.remember(ANN, "uses vim")
    await world.say(ANN, "I moved to helix")
    world.model.finds(fact("uses helix", replaces=[1]))
    await world.idle()
    assert await world.listed(ANN, "fact") == ["uses helix"]


async def test_a_late_summary_does_not_undo_what_the_user_stated_since(world):
    await world.say(ANN, "I use vim")
    await world.remember(ANN, "uses helix")
    await world.say(ANN, "thanks")
    world.model.finds(fact("uses vim", message=1, replaces=[1]))
    await world.idle()
    assert await world.listed(ANN, "fact") == ["uses helix"]


async def test_facts_that_are_empty_too_long_or_from_no_message_are_dropped(world):
    world.model.finds(fact(" "), fact("x" * 501), fact("a", 0), fact("b", 2), fact("good"), fact("Good"))
    await world.say(ANN, "hello")
    await world.idle()
    assert await world.listed(ANN, "fact") == ["Good"]


async def test_without_a_model_the_questions_are_the_episode(world):
    world.configure(complete=None)
    await world.say(ANN, "where is\nrounding?")
    await world.say(ANN, "why " * 8000 + "there?")
    await world.idle()
    (episode,) = await world.listed(ANN)
    assert episode.startswith("where is rounding? | why why") and episode.endswith("there?")
    assert len(episode) <= 800


@pytest.mark.parametrize(
    "failure",
    [lambda _: 1 / 0, lambda _: asyncio.Event().wait(), lambda _: " "],
    ids=["raises", "stalls", "blank"],
)
async def test_a_failed_summary_is_postponed_twice_and_then_the_questions_stand_in(world, failure):
    world.configure(summary_seconds=0.01)
    world.model.summarise = failure
    await world.say(ANN, "hello")
    await world.restart(ANN)
    ids = set()
    for wait in (60, 120, DAY):
        assert await world.listed(ANN) == []
        ids |= {job.id for job in await world.memory.due(10)}
        assert await world.work() == 1
        world.now += wait - 2
        assert await world.work() == 0
        world.now += 1
    assert (len(ids), await world.listed(ANN)) == (3, ["hello"])


async def test_a_model_that_never_writes_json_still_yields_its_episode_in_the_end(world):
    world.model.extract = lambda _: "There are no facts here."
    await world.say(ANN, "hello")
    assert [await world.idle() for _ in range(4)] == [1, 1, 1, 0]
    assert await world.listed(ANN) == ["hello ok"]


async def test_one_speakers_failure_neither_delays_nor_doubles_anothers_summary(world):
    working = world.model.summarise
    world.model.summarise = lambda turns: "" if turns[0]["question"] == "from ann" else working(turns)
    await world.say(group("ann"), "from ann")
    await world.say(group("bob"), "from bob")
    await world.idle()
    assert (await world.listed(ANN), await world.listed(direct("bob"))) == ([], ["from bob ok"])
    world.model.summarise = working
    await world.idle()
    assert (await world.listed(ANN), await world.listed(direct("bob"))) == (["from ann ok"], ["from bob ok"])


async def test_a_crowded_conversation_is_worked_off_in_bounded_jobs_with_ids_of_their_own(world):
    for number in range(30):
        await world.say(group("ann"), f"<{number}>")
    for number in range(6):
        await world.say(group(f"user{number}"), "hello")
    ids = []
    while jobs := await world.memory.due(10):
        ids.append(jobs[0].id)
        world.model.prompts.clear()
        await world.work()
        assert len(world.model.prompts) <= 8
    assert len(ids) == len(set(ids)) == 2
    assert [" ".join(await world.listed(ANN)).count(f"<{number}>") for number in range(30)] == [1] * 30
    assert await world.listed(direct("user5")) == ["hello ok"]


async def test_an_id_holds_while_a_conversation_stays_due_and_differs_when_it_falls_due_again(world):
    world.configure(working_turns=1)
    await world.say(ANN, "same")
    await world.say(ANN, "same")
    first = await world.memory.due(10)
    await world.say(ANN, "same")
    assert await world.memory.due(10) == first != []
    await world.work()
    await world.say(ANN, "same")
    await world.say(ANN, "same")
    assert await world.memory.due(10) not in (first, [])


async def test_a_job_that_was_lost_or_ran_on_a_slower_clock_is_offered_under_a_new_id(world):
    await world.say(ANN, "hello")
    world.now += 1800
    (first,) = await world.memory.due(10)
    world.now -= 5
    await world.commit(await world.memory.consolidate(ANN.conversation))
    assert (await world.listed(ANN), world.model.prompts) == ([], [])
    world.now += 5
    (second,) = await world.memory.due(10)
    world.now += 3600
    (third,) = await world.memory.due(10)
    assert len({first.id, second.id, third.id}) == 3


async def test_due_lists_each_conversation_once_and_no_more_than_asked(world):
    for user in ("ann", "bob", "cat"):
        await world.say(direct(user), "hello")
        await world.restart(direct(user))
    world.now += 1800
    assert [len(await world.memory.due(limit)) for limit in (0, 2, 10)] == [0, 2, 3]


async def test_an_unknown_conversation_needs_nothing_and_an_expired_one_leaves_the_schedule(world):
    assert await world.memory.consolidate("nowhere") == Change()
    await world.say(ANN, "hello")
    await world.redis.delete(*await world.redis.keys("*:dm-ann"))
    assert [await world.idle(), await world.idle(), await world.listed(ANN)] == [1, 0, []]


async def test_a_turn_said_during_a_summary_waits_for_the_next_and_wastes_no_model_call(world):
    await world.say(ANN, "one")
    during_the_summary(world, lambda: world.say(ANN, "two"))
    await world.idle()
    assert (await world.listed(ANN), await world.work()) == (["one ok"], 0)
    await world.idle()
    assert (await world.listed(ANN), len(world.model.prompts)) == (["two ok", "one ok"], 4)


async def test_a_restart_during_a_summary_stays_due(world):
    async def say_and_restart():
        await world.say(ANN, "two")
        await world.restart(ANN)

    await world.say(ANN, "one")
    during_the_summary(world, say_and_restart)
    await world.idle()
    await world.work()
    assert await world.listed(ANN) == ["two ok", "one ok"]


async def test_a_turn_said_just_before_the_commit_is_not_lost(world):
    await world.say(ANN, "one")
    await world.restart(ANN)
    change = await world.memory.consolidate(ANN.conversation)
    await world.say(ANN, "two")
    assert not await change.apply(world.redis)
    await world.work()
    assert await world.listed(ANN) == ["one ok two ok"]


async def test_two_replicas_make_one_episode(world):
    await world.say(ANN, "hello")
    world.now += 1800
    early = await world.memory.consolidate(ANN.conversation)
    during_the_summary(world, world.work)
    late = await world.memory.consolidate(ANN.conversation)
    assert (await early.apply(world.redis), late) == (False, Change())
    assert await world.listed(ANN) == ["hello ok"]


async def test_an_erasure_during_a_summary_brings_nothing_back(world):
    world.model.extract = lambda material: {"facts": [fact(material["messages"]["1"])]}
    await world.say(group("ann"), "erased")
    await world.say(group("bob"), "stays")
    during_the_summary(world, lambda: world.erase("ann"))
    await world.idle()
    assert "erased" not in await world.stored()
    assert sorted(await world.listed(direct("bob"))) == ["stays", "stays ok"]


async def test_a_fact_forgotten_during_a_summary_is_not_restated_by_it(world):
    item = (await world.remember(ANN, "forgotten")).item
    world.model.extract = lambda material: {"facts": [fact(f"{t}!") for t in material["known"].values()]}

    async def forget():
        await world.commit((await world.memory.forget(ANN, item.id))[1])

    await world.say(ANN, "hello")
    await world.restart(ANN)
    during_the_summary(world, forget)
    assert not await (await world.memory.consolidate(ANN.conversation)).apply(world.redis)
    await world.work()
    assert await world.listed(ANN) == ["hello ok"]


async def test_a_summary_that_cannot_be_stored_counts_as_a_failure(world):
    world.model.summarise = lambda _: "half an emoji \ud83d"
    await world.say(ANN, "hello")
    assert [await world.idle() for _ in range(4)] == [1, 1, 1, 0]
    assert await world.listed(ANN) == ["hello"]
