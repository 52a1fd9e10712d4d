import pytest

from agent_core.memory import MemorySlot, estimate_tokens
from agent_core.slots import Authority, AuthoritySet, SlotId, SlotObservation, SlotOutcome
from tests.agent_core.memory.world import DAY, MEMBER, direct, fact, group

ANN = direct("ann")
EVERYTHING = AuthoritySet(Authority)


class Custom:
    slot = SlotId("core/memory")

    def __init__(self, choose, admitted=EVERYTHING):
        self.choose, self.admitted, self.seen = choose, admitted, []

    def decide(self, observation):
        self.seen.append(observation.payload)
        return SlotOutcome(self.admitted, self.choose([c["id"] for c in observation.payload["candidates"]]))


def ranking(query, **candidates):
    rows = [
        {"id": name, "keywords": keywords, "importance": importance, "age_days": age}
        for name, (keywords, importance, age) in candidates.items()
    ]
    payload = {"version": 1, "task": "recall", "query": query, "candidates": rows}
    return MemorySlot().decide(SlotObservation(MemorySlot.slot, MEMBER, payload)).decision["chosen"]


def test_relevance_weighs_as_much_as_importance_and_recency_together():
    assert ranking(["x"], other=([], 0.99, 0), match=(["x"], 0, 9999)) == ["match", "other"]
    assert ranking(["x"], match=(["x"], 0, 9999), other=([], 1.01, 0)) == ["other", "match"]


def test_a_week_of_age_costs_as_much_as_a_third_of_importance():
    assert ranking([], new=([], 0.5, 0), old=([], 0.84, 7)) == ["old", "new"]
    assert ranking([], old=([], 0.83, 7), new=([], 0.5, 0)) == ["new", "old"]


def test_a_rare_word_counts_for_more_than_one_that_many_memories_share():
    shared = (["billing"], 1, 0)
    assert ranking(["billing", "helix"], a=shared, b=shared, rare=(["helix"], 1, 0))[0] == "rare"


def test_a_match_in_a_short_memory_counts_for_more_than_one_in_a_long_memory():
    long, short = (["editor", *"abcdefghijklmnop"], 1, 0), (["editor", "helix"], 1, 7)
    assert ranking(["editor"], long=long, short=short) == ["short", "long"]


def test_the_slot_has_no_opinion_on_a_payload_that_it_does_not_know():
    outcome = MemorySlot().decide(SlotObservation(MemorySlot.slot, MEMBER, {"version": 2, "task": "recall"}))
    assert outcome == SlotOutcome(AuthoritySet.none(), {})


@pytest.mark.parametrize(
    ("wanted", "other", "query"),
    [
        ("my editor is helix", "the billing service is mine", "Which is the EDITOR?"),
        ("我的编辑器是海力克斯", "我负责支付服务的数据库", "我用什么编辑器？"),
        ("我负责retryPolicy模块", "我喜欢喝茶", "who owns the retry policy?"),
    ],
)
async def test_an_old_relevant_fact_beats_a_new_irrelevant_one(world, wanted, other, query):
    await world.remember(ANN, wanted)
    world.now += 100 * DAY
    await world.remember(ANN, other)
    assert await world.recalled(ANN, query) == [wanted, other]
    assert await world.recalled(ANN, query, tokens=estimate_tokens(wanted)) == [wanted]


@pytest.mark.parametrize(
    ("old", "query"), [("the cat is mine", "what is the time"), ("猫是我的", "我的表是什么")]
)
async def test_common_words_make_nothing_relevant(world, old, query):
    await world.remember(ANN, old)
    world.now += DAY
    await world.remember(ANN, "answer briefly")
    assert await world.recalled(ANN, query) == ["answer briefly", old]


async def test_a_memory_too_large_for_the_budget_leaves_room_for_smaller_ones(world):
    await world.remember(ANN, "short")
    await world.remember(ANN, "editor " * 50)
    assert await world.recalled(ANN, "editor", tokens=10) == ["short"]
    assert await world.recalled(ANN, "editor", tokens=0) == []


async def test_an_episode_is_recalled_with_its_date(world):
    await world.say(ANN, "rounding?", "half to even")
    await world.idle()
    assert await world.recalled(ANN) == ["Conversation of 2027-01-15: rounding? half to even"]


def test_chinese_is_not_counted_as_a_quarter_of_its_size():
    assert [estimate_tokens(text) for text in ("", "a", "abcdefgh", "门神守门", "abcd门神")] == [
        0,
        1,
        2,
        4,
        3,
    ]


async def test_a_ceiling_that_forbids_reading_recalls_no_memory(world):
    await world.remember(ANN, "likes tea")
    assert await world.recalled(ANN, ceiling=AuthoritySet([Authority.REVERSIBLE_LOCAL])) == []


async def test_a_slot_cannot_see_or_choose_what_privacy_withholds_nor_exceed_the_budget(world):
    secret = (await world.remember(ANN, "secret")).item
    for text in ("one!", "two!", "six!"):
        await world.remember(group("ann"), text)
    slot = Custom(lambda ids: {"chosen": [secret.id, ids[0], *ids]})
    world.configure(slot=slot)
    assert await world.recalled(group("ann"), tokens=2) == ["one!", "two!"]
    assert "secret" not in str(slot.seen)


@pytest.mark.parametrize(
    "slot",
    [
        Custom(lambda ids: 1 / 0),
        Custom(lambda ids: ids),
        Custom(lambda ids: {"chosen": ids[0]}),
        Custom(lambda ids: {"chosen": [*ids, [], 7]}),
        Custom(lambda ids: {"chosen": ids}, AuthoritySet.none()),
    ],
)
async def test_a_broken_or_abstaining_slot_recalls_no_memory_and_spares_the_history(world, slot):
    await world.remember(ANN, "likes tea")
    await world.say(ANN, "hello")
    world.configure(slot=slot)
    assert (await world.recalled(ANN), await world.turns(ANN)) == ([], ["hello"])


async def test_the_slot_decides_what_a_summary_keeps(world):
    world.model.finds(fact("is sleepy", importance=0.1), fact("owns billing", importance=0.8))
    await world.say(ANN, "first")
    await world.idle()
    assert sorted(await world.listed(ANN)) == ["first ok", "owns billing"]

    world.configure(slot=Custom(lambda ids: {"chosen": ids[1:2]}))
    await world.say(direct("bob"), "second")
    await world.idle()
    assert await world.listed(direct("bob")) == ["is sleepy"]
