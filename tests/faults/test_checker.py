"""The checker, on made-up records."""

import ast
import sys
from pathlib import Path

import pytest

from tests.faults import checker
from tests.faults.checker import Fault, Question, Send

HERE, THERE, LEASE = ("chat", None), ("chat", "thread"), 10
SORRY = "Sorry, the model could not answer (the provider reported an error). Please try again."


def asked(name, sent=0, acknowledged=1, paragraphs=1, conversation=HERE, **details):
    return Question(name, conversation, paragraphs, sent, acknowledged, **details)


def send(text, at, route="slack post", conversation=HERE, shown=None):
    return Send(route, conversation, text, at, shown or at, shown or at)


def check(questions, sends, faults=()):
    return checker.check(questions, sends, faults, LEASE)


def test_it_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse(Path(checker.__file__).read_text())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert modules
    assert modules <= sys.stdlib_module_names


def test_whole_answers_in_order_pass_however_they_are_cut():
    questions = [asked("q1", paragraphs=3), asked("q2", 2, 3)]
    verdict = check(questions, [send("q1p1d1 q1p2d1", 4), send("q1p3d1", 5), send("q2p1d1", 6)])
    assert (verdict.wrong, verdict.answered, verdict.ordered_pairs) == ({}, ["q1", "q2"], 1)


def test_a_draft_left_behind_is_a_stray_unless_a_kill_made_it_land_late():
    late, prompt = send("draft", 5, shown=20), send("draft", 5)
    assert checker.check([], [], [Fault("kill", 5)], LEASE, [late]).wrong == {}
    assert checker.check([], [], [Fault("kill", 5)], LEASE, [prompt]).wrong == {"strays": ["draft"]}
    assert checker.check([], [], [], LEASE, [late]).wrong == {"strays": ["draft"]}


def test_only_an_acknowledged_question_is_owed_an_answer():
    assert check([asked("q1"), asked("q2", acknowledged=None)], []).wrong == {"lost": ["q1"]}


@pytest.mark.parametrize("acknowledged", [1, None])
def test_half_an_answer_is_lost(acknowledged):
    question = asked("q1", acknowledged=acknowledged, paragraphs=2)
    assert check([question], [send("q1p1d1", 2)]).wrong == {"lost": ["q1"]}


def test_an_answer_in_another_conversation_is_none():
    answer = send("q1p1d1", 2, conversation=THERE)
    assert check([asked("q1")], [answer]).wrong == {"lost": ["q1"], "strays": ["q1p1d1"]}
    assert check([asked("q1", elsewhere=THERE)], [answer]).wrong == {}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("You have reached the limit of 20 messages a minute (MENSHEN_MESSAGES_PER_MINUTE).", "refusals"),
        ("Sorry, I failed at this message several times and have set it aside for an admin.", "dead_letters"),
        (SORRY, "strays"),
    ],
)
def test_an_apology_hides_no_loss(text, kind):
    assert check([asked("q1")], [send(text, 2)]).wrong == {"lost": ["q1"], kind: [text]}


def test_the_failure_sentence_is_the_one_answer_where_the_model_fails_for_good():
    doomed = [asked("q1", paragraphs=0)]
    verdict = check(doomed, [send(SORRY, 2)])
    assert (verdict.wrong, verdict.model_failures) == ({}, ["q1"])
    assert check(doomed, []).wrong == {"lost": ["q1"]}
    assert check(doomed, [send(SORRY, 2), send(SORRY, 3)]).wrong == {"doubled": ["q1"]}
    swapped = check([*doomed, asked("q2", 2, 3)], [send("q2p1d1", 4), send(SORRY, 5)])
    assert swapped.wrong == {"out_of_order": ["q2"]}


@pytest.mark.parametrize(("acknowledged", "wrong"), [(1, {"out_of_order": ["q2"]}), (2.5, {}), (None, {})])
def test_order_is_owed_from_the_acknowledgement_on(acknowledged, wrong):
    questions = [asked("q1", 0, acknowledged), asked("q2", 2, 3)]
    assert check(questions, [send("q2p1d1", 4), send("q1p1d1", 5)]).wrong == wrong


def test_no_order_is_owed_between_conversations():
    questions = [asked("q1"), asked("q2", 2, 3, conversation=THERE)]
    assert check(questions, [send("q2p1d1", 4, conversation=THERE), send("q1p1d1", 5)]).wrong == {}


def test_parts_keep_their_order_and_answers_do_not_interleave():
    long = asked("q1", paragraphs=2)
    assert check([long], [send("q1p2d1", 2), send("q1p1d1", 3)]).wrong == {"out_of_order": ["q1"]}
    sends = [send("q1p1d1", 2), send("q2p1d1", 3), send("q1p2d1", 4)]
    assert check([long, asked("q2")], sends).wrong == {"out_of_order": ["q2"]}


KILL, PAUSE = Fault("kill", 5), Fault("pause", 5, 20)


def copies(route, *times):
    return [send("q1p1d1", at, route) for at in times]


@pytest.mark.parametrize(
    ("sends", "faults", "excuse"),
    [
        (copies("response_url", 5, 15), [KILL], "response_url at a kill"),
        (copies("response_url", 5, 15), [PAUSE], "response_url at a pause"),
        (copies("response_url", 2, 15), [Fault("redis kill", 2, 8), KILL], "response_url at a kill"),
        (copies("slack post", 15, 20), [PAUSE], "slack post at a pause"),
        ([send("q1p1d1", 5, shown=18), send("q1p1d1", 15)], [KILL], "slack post at a kill"),
    ],
)
def test_a_send_in_flight_that_cannot_be_found_again_is_excused_and_counted(sends, faults, excuse):
    verdict = check([asked("q1")], sends, faults)
    assert (verdict.wrong, verdict.excused) == ({}, {excuse: 1})


UNEXCUSED = {
    "no fault": (copies("response_url", 5, 15), []),
    "a drain": (copies("response_url", 5, 15), [Fault("terminate", 5)]),
    "an outage alone": (copies("response_url", 5, 15), [Fault("redis kill", 5, 15)]),
    "long done at the kill": (copies("response_url", 2, 15), [KILL]),
    "both done before the kill": (copies("response_url", 4, 4.5), [KILL]),
    "begun well after the pause": (copies("slack post", 15, 25), [PAUSE]),
    "Feishu can deduplicate": (copies("feishu", 15, 20), [PAUSE]),
    "the post was there to be found": (copies("slack post", 5, 15), [KILL]),
    "a second duplicate": (copies("response_url", 5, 15, 20), [PAUSE]),
    "another draft": ([send("q1p1d2", 15), send("q1p1d1", 20)], [PAUSE]),
}


@pytest.mark.parametrize("case", UNEXCUSED)
def test_any_other_duplicate_is_doubled(case):
    assert check([asked("q1")], *UNEXCUSED[case]).wrong == {"doubled": ["q1"]}


def test_a_pause_excuses_one_part_of_an_answer_and_not_the_next():
    sends = [send("q1p1d1", 15), send("q1p2d1", 16), send("q1p1d1", 20), send("q1p2d1", 20.1)]
    verdict = check([asked("q1", paragraphs=2)], sends, [PAUSE])
    assert (verdict.wrong, verdict.excused.total()) == ({"doubled": ["q1"]}, 1)


def test_parts_of_two_drafts_are_two_answers():
    verdict = check([asked("q1", paragraphs=2)], [send("q1p1d1", 2), send("q1p2d2", 3)])
    assert verdict.wrong == {"doubled": ["q1"]}
