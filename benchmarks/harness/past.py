"""Gives people a past. One on each platform lives it through the Memory API, and the rest get copies."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from redis.asyncio import Redis

from agent_core.memory import Memory, MemoryLimits, Place
from agent_core.slots import AuthoritySet
from agent_core.transcript import unpack
from benchmarks.harness.bench import PREFIX, Bench, Person
from benchmarks.harness.report import Failed
from tests.fakes.server import until
from tests.fakes.slack_api import TEAM


@dataclass(frozen=True)
class Kept:
    """What the caps left of a person's past."""

    turns: int
    episodes: int
    facts: int


async def give_past(bench: Bench, people: Sequence[Person], turns: int, sitting: int) -> Kept:
    """Each has asked `turns` questions, and fallen idle, which brings a summary, after every `sitting`."""
    for original in await bench.admit(len(bench.platforms)):
        await _live(bench, original, turns, sitting)
        await _copy(bench.redis, original, [p for p in people if p.platform is original.platform])

    async def log_is_compact() -> bool:
        return not (await bench.redis.info("persistence"))["aof_rewrite_in_progress"]

    # Or the copying could set off a rewrite of the append-only file in the middle of a measurement.
    await until(log_is_compact, 600)
    await bench.redis.bgrewriteaof()
    await until(log_is_compact, 600)

    memory, place = Memory(bench.redis, PREFIX), _place(people[-1])
    kinds = [item.kind for item in await memory.list(place)]
    return Kept(len(await _payloads(memory, place)), kinds.count("episode"), kinds.count("fact"))


async def _live(bench: Bench, person: Person, turns: int, sitting: int) -> None:
    """The first turn is a real one, so that the rest are stored just as the gateway stores them."""
    redis, place, idle = bench.redis, _place(person), MemoryLimits().idle_seconds
    memory = Memory(redis, PREFIX)
    later = Memory(redis, PREFIX, complete=bench.model.complete, clock=lambda: time.time() + idle + 1)
    await (await bench.ask(person)).answered()
    if not (payloads := await _payloads(memory, place)):
        raise Failed(f"the gateway stored no turn under {place.conversation}")
    first = unpack(payloads[0])
    for count in range(1, turns + 1):
        if count > 1:
            change = memory.record(
                place, question=first.question, answer=first.rounds[-1].text, payload=payloads[0]
            )
            await change.apply(redis)
        if count % sitting == 0 or count == turns:
            await (await later.consolidate(place.conversation)).apply(redis)


async def _copy(redis: Redis, original: Person, people: Sequence[Person]) -> None:
    commands: list[list[str]] = []
    async for key in redis.scan_iter(f"{PREFIX}memory:*{original.name}*", count=1000):
        match await redis.type(key):
            case "list":
                commands.append(["RPUSH", key, *await redis.lrange(key, 0, -1)])
            case "zset":
                members = await redis.zrange(key, 0, -1, withscores=True)
                commands += [["ZADD", key, str(score), member] for member, score in members]
            case _:
                commands.append(["SET", key, await redis.get(key)])
        commands.append(["EXPIRE", key, str(await redis.ttl(key))])
    for person in people:
        pipeline = redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*(word.replace(original.name, person.name) for word in command))
        await pipeline.execute()


async def _payloads(memory: Memory, place: Place) -> list[str]:
    return (await memory.recall(place, "", ceiling=AuthoritySet.none(), tokens=0)).turns


def _place(person: Person) -> Place:
    platform = {"feishu": "feishu", "slack": f"slack:{TEAM}"}[person.platform.name]
    return Place(person.principal, f"{platform}:{person.chat.partition(':')[2]}", person.chat, private=True)
