import asyncio

import pytest

from agent_core.memory import FactTooLong
from agent_core.storage import Change
from tests.agent_core.memory.world import DAY, direct, fact, group, slash

ANN = direct("ann")


def contradicts_everything(material):
    return {"replaces": [*map(int, material["known"])]}


async def test_a_fact_is_stored_as_typed_and_a_first_one_costs_no_model_call(world):
    text = 'uses "vim" {braces} %s\n和中文'
    remembered = await world.remember(ANN, f"  {text} ")
    item = remembered.item
    assert (item.kind, item.text, item.private, item.created_at) == ("fact", text, True, world.now - 1)
    assert (await world.memory.list(ANN), remembered.replaced, world.model.prompts) == ([item], [], [])


async def test_a_fact_past_the_limit_or_empty_is_refused(world):
    world.configure(fact_characters=5)
    await world.remember(ANN, "五个字正好")
    with pytest.raises(FactTooLong) as refusal:
        await world.remember(ANN, "sixsix")
    assert refusal.value.limit == 5
    with pytest.raises(ValueError, match="empty"):
        await world.remember(ANN, " \n")


async def test_a_new_fact_replaces_the_one_that_it_contradicts(world):
    await world.remember(ANN, "likes tea")
    old = (await world.remember(slash("ann"), "uses vim")).item
    world.model.compare = lambda material: 'Sure!\n```json\n{"replaces": [2, 0, -1, 99]}\n```'
    assert (await world.remember(ANN, "uses helix")).replaced == [old]
    assert await world.listed(ANN) == ["uses helix", "likes tea"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (ANN, group("ann")),
        (group("ann"), ANN),
        (group("ann"), slash("ann")),
        (group("ann"), group("ann", "other")),
        (group("ann"), group("bob")),
        (ANN, slash("ann", repos={"web"})),
    ],
)
async def test_a_fact_neither_meets_nor_replaces_one_of_another_scope(world, first, second):
    world.model.compare = contradicts_everything
    await world.remember(first, "uses vim")
    assert (await world.remember(second, "uses vim")).replaced == []
    assert await world.recalled(first) != []
    assert world.model.prompts == []


async def test_one_reply_of_the_model_cannot_empty_a_memory(world):
    for number in range(6):
        await world.remember(ANN, f"fact {number}")
    world.model.compare = contradicts_everything
    assert len((await world.remember(ANN, "new")).replaced) == 3


@pytest.mark.parametrize(
    "reply",
    [
        lambda _: 1 / 0,
        lambda _: asyncio.Event().wait(),
        lambda _: "Happy to help!",
        lambda _: {"replaces": "1"},
    ],
    ids=["raises", "stalls", "prose", "wrong shape"],
)
async def test_a_fact_is_stored_whatever_the_model_does(world, reply):
    world.configure(remember_seconds=0.01)
    world.model.compare = reply
    await world.remember(ANN, "uses vim")
    await world.remember(ANN, "likes tea")
    assert await world.listed(ANN) == ["likes tea", "uses vim"]


async def test_without_a_model_a_repeated_fact_is_kept_once(world):
    world.configure(complete=None)
    await world.remember(ANN, "uses vim")
    await world.remember(ANN, "Uses  Vim")
    assert await world.listed(ANN) == ["Uses  Vim"]


async def test_of_two_replicas_that_remember_at_once_the_second_must_try_again(world):
    _, first = await world.memory.remember(ANN, "one")
    _, second = await world.memory.remember(group("ann"), "two")
    await world.commit(first)
    assert not await second.apply(world.redis)
    await world.remember(group("ann"), "two")
    assert await world.listed(ANN) == ["two", "one"]


async def test_at_the_cap_inferred_facts_go_first_and_then_the_oldest(world):
    world.configure(max_facts=2)
    await world.remember(ANN, "oldest")
    world.model.finds(fact("inferred", importance=5))
    await world.say(ANN, "hello")
    await world.idle()
    await world.remember(ANN, "second")
    assert await world.listed(ANN, "fact") == ["second", "oldest"]
    assert (await world.remember(group("ann"), "third")).replaced == []
    assert await world.listed(ANN, "fact") == ["third", "second"]


async def test_each_tier_has_its_own_cap_and_retention(world):
    world.configure(max_episodes=2, episode_days=10, fact_days=20)
    await world.remember(ANN, "a fact")
    for word in ("one", "two", "three"):
        await world.say(ANN, word)
        await world.idle()
    assert await world.listed(ANN) == ["three ok", "two ok", "a fact"]
    world.now += 10 * DAY
    assert await world.recalled(ANN) == ["a fact"]
    world.now += 10 * DAY
    assert await world.listed(ANN) == []


async def test_an_item_is_forgotten_only_from_a_place_that_may_see_it(world):
    item = (await world.remember(ANN, "secret")).item
    await world.remember(ANN, "stays")
    for place, id in ((group("ann"), item.id), (direct("bob"), item.id), (ANN, "nonsense"), (ANN, "")):
        assert await world.memory.forget(place, id) == (None, Change())
    forgotten, change = await world.memory.forget(slash("ann"), f" {item.id.upper()} ")
    await world.commit(change)
    assert (forgotten, await world.listed(ANN)) == (item, ["stays"])
    assert "secret" not in await world.stored()
