"""Who asks what, where and when. The seed alone decides it."""

import itertools
from dataclasses import dataclass

PLACES = {
    "feishu": ["direct", "group", "thread"],
    "slack": ["direct", "group", "thread", "command"],
}
PEOPLE_IN_A_GROUP = 3


@dataclass(frozen=True)
class Message:
    name: str
    user: str
    paragraphs: int
    """Of its answer: 1, or 3 that need several messages, or 0 where the model fails for good."""
    gap: float
    """The seconds before the conversation's next message."""
    hasty: bool
    """Whether the next is sent without waiting to see if this one is acknowledged."""


@dataclass(frozen=True)
class Conversation:
    platform: str
    place: str
    name: str
    begins: float
    messages: list[Message]


class Workload:
    def __init__(self, random):
        self._random = random
        self._questions, self._conversations = itertools.count(1), itertools.count(1)
        self._kinds = itertools.cycle(
            [(platform, place) for platform, places in PLACES.items() for place in places]
        )
        self.users = {f"user{n}" for n in range(20)}
        self._regulars = sorted(self.users)

    def conversations(self, count, seconds):
        """New conversations that hold `count` messages between them, and begin within `seconds`."""
        made = []
        while count:
            made.append(self._conversation(min(count, self._random.randint(3, 12)), seconds))
            count -= len(made[-1].messages)
        return made

    def _conversation(self, length, seconds):
        random, (platform, place) = self._random, next(self._kinds)
        name = f"{place}{next(self._conversations)}"
        people = random.sample(self._regulars, 1 if place == "command" else PEOPLE_IN_A_GROUP)
        if place == "direct":
            people = [name]
            self.users.add(name)
        doomed = random.randrange(length) if random.random() < 0.3 else None
        messages = [
            Message(
                name=f"q{next(self._questions)}",
                user=random.choice(people),
                paragraphs=0 if n == doomed else 3 if random.random() < 0.06 else 1,
                gap=random.choice([0, 0, random.uniform(0, seconds / 4)]),
                hasty=random.random() < 0.1,
            )
            for n in range(length)
        ]
        return Conversation(platform, place, name, random.uniform(0, seconds), messages)
