"""Entries as files."""

import pytest

from agent_core.knowledge import KnowledgeError, State
from agent_core.knowledge.markdown import from_markdown, to_markdown
from tests.agent_core.knowledge.conftest import FILES
from tests.lessons import lesson
from tests.manual import example

PATH = "billing/invoice.py"


async def imported(world, text):
    return await from_markdown(text, "local:me", await world.validator(), [])


async def test_an_export_comes_back_whole_but_pending_though_its_lines_have_moved(world):
    fields = {
        "title": "no: 舍入 #1",
        "tags": ["no", "1.10"],
        "code": "x = 1\n---\ny",
        "body": lesson()["body"] + "\n---\nEnd",
    }
    entry = await world.active(**fields)
    await world.redis.flushall()
    world.repo.commit({PATH: "\n\n" + FILES[PATH]})
    back = await imported(world, to_markdown(entry))
    assert (back.id, back.content, back.state, back.anchors[0].start) == (
        entry.id,
        entry.content,
        State.PENDING,
        3,
    )


async def test_a_file_for_a_known_entry_changes_nothing_or_is_a_proposal(world):
    text = to_markdown(entry := await world.active())
    assert await imported(world, text) is None
    proposed = await world.save(await imported(world, text.replace("Mind the", "Watch the")))
    assert proposed.content == entry.content and proposed.proposal.content.summary == "Watch the rounding."
    assert await imported(world, text.replace("Mind the", "Watch the")) is None


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("---\nformat", "format", "must open with its fields"),
        ("format: 1", "format: 2", "reads format 1"),
        ("kind: rule", "kind: rule\nkind: fact", "given twice"),
        ("kind: rule", "kind: [rule", "line 7: the fields are not YAML"),
        ("kind: rule", "kynd: rule", "kind: Field required"),
        ("invoice.py:1-2 @", "invoice.py:1-3 @", "changed since the entry was exported"),
        ("sources:", "sources: 5\nx:", "sources: give a list"),
    ],
)
async def test_a_faulty_file_is_refused_with_the_cause(world, old, new, reason):
    text = to_markdown(await world.active())
    await world.redis.flushall()
    with pytest.raises(KnowledgeError, match=reason):
        await imported(world, text.replace(old, new))


async def test_the_example_in_the_docs_imports(world):
    assert (await imported(world, example("knowledge.md", "markdown"))).content.kind == "rule"
