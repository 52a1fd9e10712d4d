from hypothesis import example, given
from hypothesis import strategies as st

from agent_core.transcript import MAX_PAYLOAD_BYTES, REMOVED, Round, ToolCall, Turn, pack, unpack

results = st.builds(lambda unit, times: unit * times, st.sampled_from('a"\n门'), st.integers(1, 32_000))


def turn_with(*rounds):
    calls = [[ToolCall("id", "read", {"path": "a"}, result=result) for result in each] for each in rounds]
    return Turn("question", [*(Round(calls=each) for each in calls), Round("answer")])


@example([["\n" * 30_000], ['"' * 30_000], ["\n" * 30_000]])
@given(st.lists(st.lists(results, min_size=1, max_size=3), max_size=5))
def test_a_stored_turn_fits_and_keeps_its_question_its_answer_and_a_result_for_each_call(rounds):
    turn = turn_with(*rounds)
    payload = pack(turn)
    back = unpack(payload)
    assert len(payload.encode()) <= MAX_PAYLOAD_BYTES
    assert (back.question, back.rounds[-1].text) == ("question", "answer")
    assert all(
        kept.result in (call.result, REMOVED) for kept, call in zip(back.calls, turn.calls, strict=True)
    )


def test_the_oldest_results_go_first_and_no_more_than_must():
    back = unpack(pack(turn_with(["a" * 30_000], ["b" * 30_000], ["c" * 30_000])))
    assert [call.result[0] for call in back.calls] == [REMOVED[0], "b", "c"]


def test_a_turn_that_is_too_big_without_its_results_keeps_its_question_and_answer():
    turn = turn_with(["a"])
    turn.rounds[0].reasoning = {"reasoning_content": "x" * 70_000}
    assert unpack(pack(turn)) == Turn("question", [Round("answer")])


def test_what_serves_only_the_running_turn_is_not_stored():
    turn = turn_with(["a"])
    turn.rounds[0].note, turn.rounds[0].native = "Answer now", "signed"
    turn.rounds.insert(1, Round("an answer that was sent back"))
    assert unpack(pack(turn)) == turn_with(["a"])
