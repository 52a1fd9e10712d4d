"""Decides the reply to one message, for the workers and the terminal alike. It writes nothing."""

import time
from dataclasses import replace

from adapters.messages import Inbound
from agent_core.memory import Place
from gateway.access.gate import Gate
from gateway.commands import run_command
from gateway.commands.call import Call, Services
from gateway.queue.jobs import Turn
from gateway.settings.schema import Binding, Settings
from gateway.telemetry.logs import Redactor
from gateway.turns.answers import Answerer
from gateway.turns.outcome import Outcome
from gateway.words import Words


class Responder:
    def __init__(self, settings: Settings, gate: Gate, services: Services, answerer: Answerer) -> None:
        self._settings, self._gate = settings, gate
        self._services, self._answerer = services, answerer
        self._redact = Redactor(settings.secrets())

    async def respond(self, turn: Turn) -> Outcome:
        outcome = await self._decide(turn)
        return replace(outcome, reply=self._redact(outcome.reply))

    async def _decide(self, turn: Turn) -> Outcome:
        message, words = turn.message, Words.answering(turn.message.text)
        if not (admission := await self._gate.check(message)):
            return self._revoked(message, words)
        if turn.answer is not None:
            return Outcome(turn.answer)
        binding = self._settings.chats.get(message.chat, Binding())
        place = Place(
            message.sender.principal, message.conversation, message.chat, message.private, binding.repos
        )
        call = Call(turn, admission, place, words, self._services)
        if outcome := await run_command(call):
            return outcome
        if time.time() - message.sent_at > self._settings.max_wait_seconds:
            return Outcome(words("too_late", minutes=self._settings.max_wait_seconds / 60), failed=True)
        outcome = await self._answerer.answer(call, binding.preset)
        # An answer can take minutes, and a revocation holds at once.
        return outcome if await self._gate.check(message) else self._revoked(message, words)

    def _revoked(self, message: Inbound, words: Words) -> Outcome:
        record = self._services.audit.activity("refusal", message.sender.principal, chat=message.chat)
        return Outcome(words("revoked"), record, failed=True)
