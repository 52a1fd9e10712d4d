"""Answers a question with the agent."""

import re
from dataclasses import replace

from adapters.messages import Button
from agent_core.message import AgentMessage
from agent_core.result import Failure
from agent_core.slots import Authority
from gateway.commands.call import Call
from gateway.queue.jobs import tag_of
from gateway.turns.hits import search_hits
from gateway.turns.outcome import Outcome
from gateway.turns.results import outcome_of
from gateway.turns.surroundings import gather

MENTION = re.compile(r"@(\w+:[\w-]+)")


async def answer(call: Call, text: str, bound: str | None) -> Outcome:
    """`bound` is the preset that the chat's binding, or a command, asks for."""
    if not (agents := call.services.agents):
        return await search_hits(call, text)
    authority = call.admission.authority
    # Unasked, a router may choose only among presets for plain conversation.
    candidates = [
        name
        for name, it in agents.presets.items()
        if authority.contains(it.entry)
        and (name == bound or ("conversation" in it.capabilities and it.entry is Authority.READ_ONLY))
    ]
    platform = call.message.destination.platform
    if not (preset := agents.route(platform, bound, candidates, authority)):
        return Outcome(call.say("no_preset"), failed=True)
    around = await gather(call)
    if not (text or around.files or around.images):
        return Outcome("\n\n".join(around.notes), failed=True)
    question = replace(
        message_of(call, text or call.say("see_attached")),
        files=tuple(around.files),
        images=tuple(around.images),
        overheard=tuple(around.overheard),
    )
    runtime = agents.create_runtime(preset, {"allowed_senders": call.admission.senders})
    result = await runtime.execute(question, listener=call.live.progress)
    # No provider says beforehand whether a model takes images.
    if question.images and result.failure is Failure.MODEL and result.rounds == 1:
        around.notes.append(call.say("images_refused"))
        result = await runtime.execute(replace(question, images=()), listener=call.live.progress)
    outcome = outcome_of(call, result, *around.notes)
    return outcome if outcome.failed else _to_be_rated(call, outcome)


def message_of(call: Call, text: str) -> AgentMessage:
    message, name = call.message, call.message.sender.name
    # Anyone can take another's display name, so the principal always stands beside it.
    speaker = f"{name} ({call.user})" if name else call.user
    return AgentMessage(
        text=MENTION.sub(lambda found: f"@{message.names.get(found[1], found[1])}", text),
        sender=call.user,
        authority=call.admission.authority,
        place=call.place,
        speaker=None if message.private else speaker,
        repos=call.place.repos,
    )


def _to_be_rated(call: Call, outcome: Outcome) -> Outcome:
    buttons = tuple(
        Button(label=call.say(f"button_{verdict}"), command=f"/feedback {verdict} #{tag_of(call.message.id)}")
        for verdict in ("good", "bad")
    )
    return replace(
        outcome, buttons=buttons, change=outcome.change + call.base.activity.answered(call.message)
    )
