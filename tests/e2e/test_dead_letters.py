"""Turns that cannot be answered or delivered, and what an admin does with them."""

import asyncio

import pytest

from gateway.turns.responder import Responder
from tests.deployment import Chat, unique
from tests.fakes.model import Hold
from tests.fakes.server import until

PATH, GAVE_UP = "/api/v1/dead-letters", "set it aside"


async def letters(on, replica):
    return (await on.api(replica, "GET", PATH))[1]["items"]


async def undelivered(chat, settled, user="ann"):
    chat.fake.fail_sends("permanent")
    await chat.send(user, f"my secret is walrus {(marker := chat.expect())}")
    await settled()
    return marker


async def test_a_turn_that_keeps_failing_is_set_aside_and_can_be_replayed(on, fake, monkeypatch, settled):
    chat = Chat(on, fake, replica := await on.serve(fake, MENSHEN_LEASE_SECONDS=0.5))
    poison, respond = chat.expect(), Responder.respond

    async def respond_with_a_bug(self, turn, live):
        assert poison not in turn.message.text
        return await respond(self, turn, live)

    monkeypatch.setattr(Responder, "respond", respond_with_a_bug)
    await chat.send("ann", poison)
    await chat.ask("ann")
    assert GAVE_UP in fake.shown[0].text
    [letter] = await letters(on, replica)
    assert (letter["user"], letter["kind"]) == (fake.principal("ann"), "turn")

    monkeypatch.undo()
    assert (await on.api(replica, "POST", f"{PATH}/{letter['id']}/replay"))[0] == 204
    await chat.answer(poison)
    assert (await on.api(replica, "POST", f"{PATH}/{letter['id']}/replay"))[0] == 404
    await settled()
    assert not await letters(on, replica) and len(fake.shown) == 3


async def test_a_replay_sends_the_answer_that_was_made(on, chat, settled):
    marker = await undelivered(chat, settled)
    listed = await on.cli("dead-letters", "list")
    assert chat.fake.principal("ann") in listed.out
    assert "walrus" not in listed.out + str(await letters(on, chat.replica))
    assert (await on.cli("dead-letters", "replay", "all")).out.startswith("Queued")
    await chat.answer(marker)
    assert len(on.model.asked(marker)) == 1
    assert "replay" in str((await on.api(chat.replica, "GET", "/api/v1/audit"))[1])


async def test_a_replay_passes_the_gate_again(on, chat, fake, settled):
    cat = f"/api/v1/allowlist/{fake.principal('cat')}"
    await on.api(chat.replica, "PUT", cat, json={"role": "member"})
    await undelivered(chat, settled, "cat")
    await on.api(chat.replica, "DELETE", cat)
    [letter] = await letters(on, chat.replica)
    await on.api(chat.replica, "POST", f"{PATH}/{letter['id']}/replay")
    await settled()
    assert len(fake.shown) == 1 and not fake.holding("Answer to")


async def test_letters_are_paged_and_dropped_by_an_admin_alone(on, settled):
    chat = Chat(on, on.slack, replica := await on.serve(on.slack))
    for user in ("ann", "bob"):
        await undelivered(chat, settled, user)
    _, first = await on.api(replica, "GET", f"{PATH}?limit=1")
    _, second = await on.api(replica, "GET", f"{PATH}?limit=1&cursor={first['next']}")
    [bob], [ann] = first["items"], second["items"]
    assert ann["user"] == on.slack.principal("ann") and second["next"] is None
    assert (await on.api(replica, "DELETE", f"{PATH}/{ann['id']}", token=None))[0] == 401
    assert (await on.api(replica, "DELETE", f"{PATH}/{ann['id']}"))[0] == 204
    assert (await on.api(replica, "DELETE", f"{PATH}/nonsense"))[0] == 404
    assert await letters(on, replica) == [bob]
    missing = await on.cli("dead-letters", "drop", ann["id"])
    assert missing.code == 1 and "no dead letter" in missing.err


@pytest.mark.heavy
@pytest.mark.timeout(300)
async def test_a_turn_that_kills_its_worker_takes_no_neighbour_with_it(on, settled):
    chat = Chat(on, on.slack, await on.serve(on.slack, role="ingress"))

    async def supervise():
        while True:
            env = on.variables([on.slack], MENSHEN_LEASE_SECONDS=1)
            await (await on.spawn("serve", "--role", "worker", env=env)).wait()

    def kill(_):
        asyncio.get_running_loop().call_later(0.5, on.processes[-1].kill)
        return Hold(asyncio.Event())

    def slowly(_):
        asyncio.get_running_loop().call_later(1, (thought := asyncio.Event()).set)
        return Hold(thought, "The neighbour's answer")

    on.model.on(poison := unique(), kill)
    on.model.on(neighbour := unique(), slowly)
    await chat.send("ann", poison)
    await chat.send("bob", neighbour)
    supervisor = asyncio.create_task(supervise())
    await until(lambda: on.slack.holding(GAVE_UP), 240)
    await settled()
    supervisor.cancel()
    assert len(on.model.asked(neighbour)) > 3 and len(on.slack.holding("neighbour's answer")) == 1
    assert [letter["user"] for letter in await letters(on, chat.replica)] == [on.slack.principal("ann")]
