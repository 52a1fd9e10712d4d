from tests.agent_core.memory.world import DAY, direct, group, slash

ANN = direct("ann")


async def test_erasing_removes_all_three_tiers_everywhere_and_nothing_of_anyone_else(world):
    for place in (ANN, group("ann"), slash("ann", repos={"web"})):
        await world.say(place, "erased episode")
        await world.remember(place, "erased fact")
    await world.idle()
    await world.say(ANN, "erased while waiting")
    await world.restart(ANN)
    for user, text in (
        ("bob", "one"),
        ("ann", "erased"),
        ("bob", "two"),
        ("ann", "erased"),
        ("cat", "three"),
    ):
        await world.say(group(user), text)
    await world.remember(group("bob"), "bob's fact")

    await world.erase("ann")

    assert "erased" not in await world.stored()
    assert await world.turns(group("bob")) == ["one", "two", "three"]
    assert await world.idle() == 1
    assert await world.listed(direct("bob")) == ["bob's fact", "one ok two ok"]
    assert await world.listed(ANN) == []


async def test_erasing_finds_an_expired_turn_that_a_slow_thread_has_kept_stored(world):
    await world.say(group("ann"), "erased")
    for _ in range(10):
        world.now += 6 * DAY
        await world.say(group("bob"), "still here")
        await world.say(ANN, "elsewhere")
    await world.erase("ann")
    assert "erased" not in await world.stored()


async def test_an_erasure_tries_again_rather_than_drop_a_turn_said_meanwhile(world):
    await world.say(group("ann"), "erased")
    change = await world.memory.erase("ann")
    await world.say(group("bob"), "stays")
    assert not await change.apply(world.redis)
    await world.erase("ann")
    assert await world.turns(group("bob")) == ["stays"]


async def test_a_turn_in_a_new_conversation_during_an_erasure_can_still_be_erased(world):
    await world.say(ANN, "erased")
    change = await world.memory.erase("ann")
    await world.say(group("ann"), "erased later")
    await world.commit(change)
    await world.erase("ann")
    assert "erased" not in await world.stored()


async def test_no_change_prepared_before_an_erasure_can_be_committed_after_it(world):
    item = (await world.remember(ANN, "erased one")).item
    await world.remember(ANN, "erased two")
    await world.say(ANN, "erased three")
    await world.restart(ANN)
    changes = [
        await world.memory.consolidate(ANN.conversation),
        (await world.memory.remember(ANN, "new"))[1],
        (await world.memory.forget(ANN, item.id))[1],
    ]
    await world.erase("ann")
    assert [await change.apply(world.redis) for change in changes] == [False] * 3


async def test_an_erasure_commits_whole_though_its_keys_expired_since_the_read(world):
    await world.say(group("bob"), "one")
    await world.say(group("ann"), "erased")
    change = await world.memory.erase("ann")
    await world.redis.delete(*await world.redis.keys("*:turns:*"))
    await world.commit(change)
    assert "erased" not in await world.stored()


async def test_someone_with_no_memory_can_erase_it(world):
    await world.erase("nobody")
    assert await world.listed(direct("nobody")) == []
