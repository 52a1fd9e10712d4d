import ast
import dataclasses
import json
import operator
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import agent_core
from agent_core.slots import Authority, AuthoritySet, SlotId, SlotObservation, SlotOutcome, decide_narrowed
from agent_core.slots.bundle import is_stored_name
from agent_core.slots.collaboration import DelegateItems, delegated_ceiling
from agent_core.slots.context import NewestFirst, select_context
from agent_core.slots.router import choose_preset
from tests.agent_core.support import EVERYTHING, MEMBER, Decides

members = st.frozensets(st.sampled_from(Authority))


@pytest.mark.parametrize("text", ["core/router", "acme/triage_router", "0/-", "a/" + "b" * 126])
def test_a_slot_id_is_a_bare_string_on_the_wire(text):
    assert json.dumps(SlotId(text)) == f'"{text}"'


@pytest.mark.parametrize(
    "text", ["", "/", "core", "core/", "/x", "a/b/c", "Core/x", "a.b/c", "a/b\n", "a/é", "a/" + "b" * 127]
)
def test_anything_else_is_no_slot_id(text):
    with pytest.raises(ValueError, match="not a slot id"):
        SlotId(text)


def test_observation_and_outcome_are_frozen_with_exactly_these_fields():
    assert [field.name for field in dataclasses.fields(SlotObservation)] == ["slot", "ceiling", "payload"]
    assert [field.name for field in dataclasses.fields(SlotOutcome)] == ["admitted", "decision"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        SlotOutcome(MEMBER, {}).admitted = EVERYTHING


@pytest.mark.parametrize("widen", [operator.or_, operator.add, operator.lt, lambda a, b: [*a, *b]])
def test_authority_has_no_union_and_no_order(widen):
    with pytest.raises(TypeError):
        widen(MEMBER, EVERYTHING)


@given(members, members)
def test_a_slot_obtains_what_it_admits_within_the_ceiling_and_no_more(ceiling, admitted):
    slot = Decides("a/b", {}, AuthoritySet(admitted))
    outcome = decide_narrowed(slot, SlotObservation(slot.slot, AuthoritySet(ceiling), {}))
    assert outcome.admitted == AuthoritySet(ceiling & admitted)
    assert outcome.admitted.is_subset_of(AuthoritySet(ceiling))


def test_a_slot_that_tampers_with_its_ceiling_widens_nothing_now_or_later():
    class Tamperer:
        def decide(self, observation):
            observation.ceiling._members = frozenset(Authority)
            return SlotOutcome(observation.ceiling, {})

    ceiling = AuthoritySet([Authority.READ_ONLY])
    outcome = decide_narrowed(Tamperer(), SlotObservation(SlotId("a/b"), ceiling, {}))
    assert outcome.admitted == ceiling == AuthoritySet([Authority.READ_ONLY])


@pytest.mark.parametrize("slot", [Decides("a/b", lambda _: 1 / 0), Decides("a/b", {"x": 1}, admitted="all")])
def test_a_slot_that_raises_or_answers_nonsense_admits_nothing(slot):
    assert decide_narrowed(slot, SlotObservation(slot.slot, MEMBER, {})) == SlotOutcome(
        AuthoritySet.none(), {}
    )


def test_only_decide_narrowed_calls_decide():
    callers = [
        path.name
        for path in Path(agent_core.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == "decide"
    ]
    assert callers == ["slot.py"]


@pytest.mark.parametrize(
    ("slots", "platform", "bound", "ceiling", "expected"),
    [
        ([], "feishu", None, MEMBER, "lark"),
        ([], "slack", None, MEMBER, "chat"),
        ([], "local", None, MEMBER, "chat"),
        ([], "feishu", "chat", MEMBER, "chat"),
        ([], "slack", "remote-exec", MEMBER, None),
        ([], "slack", None, AuthoritySet.none(), None),
        ([Decides("core/router", {"preset": "lark"})], "slack", None, MEMBER, "lark"),
        ([Decides("core/router", {"preset": "remote-exec"})], "slack", None, MEMBER, None),
        ([Decides("core/router", ["lark"])], "slack", None, MEMBER, None),
        ([Decides("acme/router", {"preset": "lark"})], "slack", None, MEMBER, "chat"),
    ],
)
def test_the_router_chooses_among_the_candidates(slots, platform, bound, ceiling, expected):
    chosen = choose_preset(
        slots, platform=platform, bound=bound, candidates=["chat", "lark"], ceiling=ceiling
    )
    assert chosen == expected


sizes = st.lists(st.integers(1, 3000), max_size=12)


@given(st.integers(0, 20_000), sizes, st.lists(st.tuples(st.integers(1, 500), st.integers(0, 5000))), sizes)
def test_the_built_in_context_never_exceeds_its_room(room, memories, turns, results):
    brief, whole = [short for short, _ in turns], [short + more for short, more in turns]
    seen = {
        "room": room,
        "memories": memories,
        "brief_turns": brief,
        "whole_turns": whole,
        "results": results,
    }
    chosen = select_context(NewestFirst(), MEMBER, seen)
    history = whole[: chosen.whole_turns] + brief[chosen.whole_turns : chosen.turns]
    assert chosen.whole_turns <= chosen.turns
    assert sum(memories[: chosen.memories] + history + results[: chosen.results]) <= room


def test_fresh_results_displace_old_ones_but_not_the_thread_of_the_talk():
    seen = {"room": 1000, "memories": [100, 100], "brief_turns": [50, 50], "whole_turns": [900, 900]}
    chosen = select_context(NewestFirst(), MEMBER, seen | {"results": [400, 400, 100]})
    assert dict(chosen) == {"memories": 1, "turns": 2, "whole_turns": 0, "results": 2}


@given(st.text("az09_-./A", max_size=8) | st.from_regex(r"[a-z0-9_-]{1,70}/[a-z0-9_-]{1,70}", fullmatch=True))
def test_a_slot_id_is_a_stored_name_with_one_slash_and_no_dot(text):
    parts = text.split("/")
    stored = len(text) <= 128 and all(parts) and "A" not in text
    assert is_stored_name(text) == stored
    if stored and len(parts) == 2 and "." not in text:
        assert SlotId(text) == text
    else:
        with pytest.raises(ValueError, match="not a slot id"):
            SlotId(text)


@given(st.lists(st.tuples(st.sets(st.sampled_from(Authority)), st.booleans()), min_size=2, max_size=5))
def test_no_sub_agent_exceeds_its_parent_at_any_depth(generations):
    ceiling = AuthoritySet(generations[0][0])
    for claimed, built_in in generations[1:]:
        slot = (
            DelegateItems()
            if built_in
            else Decides("core/collaboration", {"delegate": True}, AuthoritySet(claimed))
        )
        handed = delegated_ceiling(slot, ceiling, "item", "name", 1, claimed)
        assert handed.is_subset_of(ceiling)
        ceiling = handed
