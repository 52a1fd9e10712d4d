"""Joining a stream's events changes nothing that it says, wherever the network cuts it."""

import json

from hypothesis import given
from hypothesis import strategies as st

from agent_core.model.batching import joined


def event(delta, **more):
    chunk = {"choices": [{"index": 0, "delta": delta, **more}]}
    return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode()


def meaning(stream):
    """Each character of text after its field, and each other event whole."""
    said = []
    for piece in stream.split(b"\n\n"):
        choice = json.loads(piece[5:])["choices"][0] if piece.startswith(b'data: {"choices') else {}
        texts = {name: text for name, text in choice.get("delta", {}).items() if isinstance(text, str)}
        plain = len(texts) == 1 and len(choice) == 2
        said += [(name, each) for name, text in texts.items() for each in text] if plain else [piece]
    return said


TEXT = st.text('a 门"\n😀', min_size=1, max_size=3)
EVENTS = st.one_of(
    TEXT.map(lambda text: event({"content": text})),
    TEXT.map(lambda text: event({"reasoning_content": text})),
    TEXT.map(lambda text: event({"content": text}, finish_reason="stop")),
    st.sampled_from(
        [event({"tool_calls": [{"index": 0}]}), b": ping\n\n", b"data: [DONE]\n\n", b"data: 5\n\n"]
    ),
)


@given(st.lists(EVENTS, max_size=12).map(b"".join), st.integers(0, 900), st.integers(0, 900))
def test_the_stream_means_the_same(stream, one, other):
    first, second = sorted((one, other))
    assert meaning(b"".join(map(joined, (stream[:first], stream[first:second], stream[second:])))) == meaning(
        stream
    )


def test_a_run_of_words_becomes_one_event():
    assert joined(event({"content": "red "}) + event({"content": "fox"})) == event({"content": "red fox"})
