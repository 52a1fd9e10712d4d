"""Memory as the gateway drives it, with a clock that the test moves and a model that it scripts."""

import inspect
import json

from agent_core.memory import Memory, MemoryLimits, Place
from agent_core.slots import Authority, AuthoritySet

DAY = 86_400
PREFIX = "test:"
MEMBER = AuthoritySet([Authority.READ_ONLY, Authority.REVERSIBLE_LOCAL])


def direct(user, repos=None):
    return Place(user, f"dm-{user}", f"dm-{user}", True, repos and frozenset(repos))


def group(user, chat="team", repos=None, thread="1"):
    return Place(user, f"{chat}/{thread}", chat, False, repos and frozenset(repos))


def slash(user, chat="team", repos=None):
    return Place(user, f"{chat}/slash-{user}", chat, True, repos and frozenset(repos))


def fact(text, message=1, importance=0.7, replaces=()):
    return {"text": text, "message": message, "importance": importance, "replaces": [*replaces]}


class Scripted:
    """Unless told otherwise it repeats all that it is shown, so whatever leaks in also leaks out."""

    def __init__(self):
        self.prompts = []
        self.summarise = lambda turns: " ".join(f"{turn['question']} {turn['answer']}" for turn in turns)
        self.extract = lambda material: {"facts": []}
        self.compare = lambda material: {"replaces": []}

    async def __call__(self, instructions, prompt, *, max_tokens):
        self.prompts.append(prompt)
        material = json.loads(prompt)
        script = (
            self.compare if "new" in material else self.extract if "known" in material else self.summarise
        )
        reply = script(material)
        reply = await reply if inspect.isawaitable(reply) else reply
        return reply if isinstance(reply, str) else json.dumps(reply)

    def finds(self, *facts):
        self.extract = lambda material: {"facts": facts}


class World:
    def __init__(self, redis):
        self.redis, self.now, self.model = redis, 1_800_000_000.0, Scripted()
        self.configure()

    def configure(self, *, slot=None, complete=..., **limits):
        self.limits = MemoryLimits(**limits)
        complete = self.model if complete is ... else complete
        self.memory = Memory(
            self.redis, PREFIX, complete=complete, limits=self.limits, slot=slot, clock=lambda: self.now
        )

    async def commit(self, change):
        self.now += 1
        assert await change.apply(self.redis)

    async def say(self, place, question, answer="ok", payload=None):
        payload = question if payload is None else payload
        await self.commit(self.memory.record(place, question=question, answer=answer, payload=payload))

    async def remember(self, place, text):
        remembered, change = await self.memory.remember(place, text)
        await self.commit(change)
        return remembered

    async def restart(self, place):
        await self.commit(await self.memory.restart(place))

    async def erase(self, user):
        await self.commit(await self.memory.erase(user))

    async def work(self):
        """Run one job for each conversation that is due, and say how many there were."""
        jobs = await self.memory.due(100)
        for job in jobs:
            await self.commit(await self.memory.consolidate(job.conversation))
        return len(jobs)

    async def idle(self):
        self.now += self.limits.idle_seconds
        return await self.work()

    async def turns(self, place):
        return (await self.memory.recall(place, "", ceiling=MEMBER, tokens=0)).turns

    async def recalled(self, place, query="", tokens=100_000, ceiling=MEMBER):
        return (await self.memory.recall(place, query, ceiling=ceiling, tokens=tokens)).memories

    async def listed(self, place, kind=None):
        return [item.text for item in await self.memory.list(place) if kind in (None, item.kind)]

    async def stored(self):
        """Everything in Redis, as one text."""
        readers = {
            "string": self.redis.get,
            "list": lambda key: self.redis.lrange(key, 0, -1),
            "zset": lambda key: self.redis.zrange(key, 0, -1, withscores=True),
        }
        keys = sorted(await self.redis.keys())
        return str({key: await readers[await self.redis.type(key)](key) for key in keys})
