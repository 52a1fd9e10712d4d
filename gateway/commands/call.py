"""What a command is, and what it is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from adapters.messages import Destination, Inbound
from agent_core.memory import Memory, Place
from gateway.access.allowlist import Allowlist
from gateway.access.audit import Audit
from gateway.access.entries import Role
from gateway.access.gate import Admission
from gateway.budgets import Budgets
from gateway.queue.jobs import Turn
from gateway.queue.queue import Queue
from gateway.turns.outcome import Outcome
from gateway.words import Words


@dataclass(frozen=True)
class Services:
    allowlist: Allowlist
    audit: Audit
    memory: Memory
    queue: Queue
    budgets: Budgets
    repos: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    """An admitted message, with all that is needed to act on it."""

    turn: Turn
    admission: Admission
    place: Place
    words: Words
    services: Services

    @property
    def message(self) -> Inbound:
        return self.turn.message

    def say(self, phrase: str, /, **values: object) -> str:
        return self.words(phrase, slash=slash(self.message.destination), **values)


@dataclass(frozen=True)
class Command:
    run: Callable[[Call, str], Awaitable[Outcome]]
    """Takes the text after the command's name. It may be run again if its change meets a conflict."""
    role: Role = Role.MEMBER
    control: bool = False
    """Never waits behind a running turn."""


class Usage(Exception):
    """The arguments do not fit the command."""


def slash(destination: Destination) -> str:
    """How a command starts in a message there. Slack keeps the slash for itself."""
    return "!" if destination.platform == "slack" else "/"
