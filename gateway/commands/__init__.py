"""The chat commands: one set, on every platform and at the terminal."""

import re
from dataclasses import replace

from gateway.access.entries import Role
from gateway.commands import access, memory, turns
from gateway.commands.call import Call, Command, Usage
from gateway.turns.outcome import Outcome
from gateway.words import Problem, code, quoted

# Slack keeps the slash for itself, a Chinese keyboard types wide marks, and a copy may bring its backticks.
FIRST_WORD = re.compile(r"(`?)[/!／！]([A-Za-z]++)(?:\s++(.*))?\1", re.DOTALL)


async def show_help(call: Call, _: str) -> Outcome:
    repos = ", ".join(map(code, sorted(call.place.repos or call.services.repos)))
    lines = [f"- {call.say(f'help_{name}')}" for name, command in COMMANDS.items() if _may(call, command)]
    return Outcome("\n".join([call.say("help", repos=repos), "", *lines]))


COMMANDS = {
    "help": Command(show_help),
    "whoami": Command(access.whoami),
    "new": Command(memory.restart),
    "stop": Command(turns.stop, control=True),
    "memory": Command(memory.show),
    "remember": Command(memory.remember),
    "forget": Command(memory.forget),
    "usage": Command(turns.usage),
    "allow": Command(access.allow, Role.ADMIN, control=True),
}


def is_control(text: str) -> bool:
    command = COMMANDS.get(_parse(text)[0])
    return bool(command and command.control)


def is_stop(text: str) -> bool:
    return _parse(text)[0] == "stop"


async def run_command(call: Call) -> Outcome | None:
    """None if the message is a question, as `/etc/hosts is wrong` and `/tmp is full` are."""
    name, arguments = _parse(call.message.text)
    if not (command := COMMANDS.get(name)):
        lone = name and not arguments
        return Outcome(call.say("unknown_command", name=quoted(name)), failed=True) if lone else None
    allowed, sender = _may(call, command), call.message.sender.principal
    record = call.services.audit.activity(
        "command" if allowed else "refusal", sender, chat=call.message.chat, command=name
    )
    try:
        if not allowed:
            raise Problem("needs_role", name=name, needed=command.role, role=call.admission.entry.role)
        outcome = await command.run(call, arguments)
    except Usage:
        outcome = Outcome(call.say("usage", help=call.say(f"help_{name}")), failed=True)
    except Problem as problem:
        outcome = Outcome(call.say(problem.phrase, **problem.values), failed=True)
    return replace(outcome, change=record + outcome.change)


def _parse(text: str) -> tuple[str, str]:
    found = FIRST_WORD.fullmatch(text.strip())
    return (found[2].lower(), found[3] or "") if found else ("", "")


def _may(call: Call, command: Command) -> bool:
    return call.admission.entry.role.rank >= command.role.rank
