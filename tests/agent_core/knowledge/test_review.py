"""The validator, the states, and two reviewers at once."""

import pytest

from agent_core.knowledge import Knowledge, KnowledgeError, State
from tests.lessons import lesson


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"sources": ["ghost.py:1-2"]}, "there is no such file"),
        ({"sources": ["billing/invoice.py:90-95"]}, "the file ends at line 6"),
        ({"sources": ["billing/invoice.py"]}, "write it as path:start-end"),
        ({"sources": ["billing/invoice.py:3-4"]}, "those lines are blank"),
        ({"sources": []}, "give a list of 1 to 8"),
        ({"body": "Short."}, "body: String should have at least 200"),
        ({"kind": "rumour"}, "kind: Input should be"),
        ({"state": "active"}, "state: Extra inputs"),
        ({"supersedes": "k00000000"}, "there is no other entry"),
    ],
)
async def test_an_invalid_entry_is_refused_with_its_reason(world, fields, reason):
    with pytest.raises(KnowledgeError, match=reason):
        await (await world.validator()).new_entry(lesson() | fields, "slack:UANN")


async def test_every_reason_comes_at_once(world):
    with pytest.raises(KnowledgeError) as refusal:
        await world.pending(title=" ", body="", sources=["ghost.py:1", "shop/cart.py:9"])
    assert len(refusal.value.reasons) == 4


@pytest.mark.parametrize(
    "body",
    [lesson()["body"], "金额一律在开票模块里统一舍入，报表因此分毫不差，其他模块不得自行处理小数。" * 6],
)
async def test_a_near_duplicate_is_refused_without_showing_what_is_unapproved(world, body):
    first = await world.pending(body=body)
    with pytest.raises(KnowledgeError, match=rf"nearly the same as {first.id} \(pending\)"):
        await world.pending(body=f"{body} Really.")


async def test_more_evidence_and_guidance_score_higher(world):
    sources = ["billing/invoice.py:1-2", "shop/cart.py:1"]
    rich = await world.pending(
        "tax", sources=sources, summary="Use `round_half_even`.", when="Always", do="Call it"
    )
    assert rich.quality > (await world.pending()).quality


async def test_search_serves_only_what_is_approved_in_either_language_and_within_the_binding(world):
    await world.pending("waiting")
    await world.save(*await world.reviewer().reject((await world.pending("refused")).id))
    await world.save(*await world.reviewer().retire((await world.active("retired")).id))
    served = await world.active(summary="发票金额只在一处舍入")
    other_replica = Knowledge(world.redis, "test:")
    for query in ("waiting refused retired rounded", "金额怎么舍入", 'round" OR * ('):
        assert [entry.id for entry in await other_replica.search(query)] == [served.id]
    assert await other_replica.search("rounding", {"vault"}) == []
    with pytest.raises(KnowledgeError, match="no entry"):
        await world.reviewer(repos={"vault"}).retire(served.id)


async def test_of_two_reviewers_at_once_the_second_writes_nothing(world):
    id = (await world.pending()).id
    [approved], [rejected] = await world.reviewer().approve(id), await world.reviewer("slack:UOP").reject(id)
    await world.save(approved)
    assert not await world.knowledge.save(rejected).apply(world.redis)
    with pytest.raises(KnowledgeError, match="is active, and not pending"):
        await world.reviewer("slack:UOP").reject(id)


async def test_no_one_approves_or_overwrites_words_that_they_have_not_seen(world):
    id, validator = (await world.pending()).id, await world.validator()
    await world.save(*await world.reviewer("slack:UOP").edit(id, 1, {"summary": "Changed."}, validator))
    root = world.reviewer()
    for act in (root.approve(id), root.approve(id, 1), root.edit(id, 1, {"title": "Mine"}, validator)):
        with pytest.raises(KnowledgeError, match="version 2"):
            await act
    await world.save(*await root.approve(id, 2))
    versions = [(it.act, it.state, it.content.summary) for it in await world.knowledge.versions(id)]
    assert versions == [
        ("submit", "pending", "Mind the rounding."),
        ("edit", "pending", "Changed."),
        ("approve", "active", "Changed."),
    ]


async def test_approving_a_correction_retires_what_it_supersedes(world):
    old = await world.active()
    await world.active(supersedes=old.id, summary="Mind it more.")
    assert (await world.knowledge.get(old.id)).state is State.DEPRECATED


async def test_a_copy_catches_up_though_the_log_has_moved_past_it(world):
    copy = Knowledge(world.redis, "test:")
    await world.active("first")
    assert len(await copy.select(bool)) == 1
    await world.active("second")
    await world.redis.xtrim("test:knowledge:log", maxlen=1, approximate=False)
    assert len(await copy.search("first second")) == 2
