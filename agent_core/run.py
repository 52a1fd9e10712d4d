"""The runtime as a strategy sees it: bound to one message, its ceiling and its commits."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

import structlog

from agent_core.assembly import Agent, Catalogue
from agent_core.citations.checking import Checker
from agent_core.citations.review import Review
from agent_core.code import Codebase, Snapshot
from agent_core.events import Emit, Event, RoundStarted, TokensUsed
from agent_core.loop.calls import Dispatcher
from agent_core.loop.loop import Loop
from agent_core.loop.state import LoopState
from agent_core.loop.window import Window
from agent_core.memory import Memory, estimate_tokens
from agent_core.message import AgentMessage
from agent_core.model import ModelError, Models
from agent_core.policies import BudgetPolicy
from agent_core.prompts import paragraphs
from agent_core.result import Usage
from agent_core.slots import Slot
from agent_core.storage import Change
from agent_core.tools import ToolContext
from agent_core.transcript import Round, Turn, encodable, pack, unpack

log = structlog.get_logger()


@dataclass(frozen=True)
class Services:
    """What every run shares."""

    models: Models | None
    codebase: Codebase
    memory: Memory | None
    catalogue: Catalogue
    context_slot: Slot
    tool_slot: Slot
    verifier_slot: Slot


@dataclass(frozen=True)
class LoopResult:
    answer: str
    state: LoopState


class Run:
    code: Snapshot
    checker: Checker

    def __init__(self, agent: Agent, services: Services, message: AgentMessage, listener: Emit) -> None:
        self.ceiling = message.authority.intersect(agent.preset.authority)
        self.usage = Usage()
        self.rounds = 0
        self._agent = agent
        self._services = services
        self._message = message
        self._listener = listener
        self._started = time.monotonic()
        remembers = agent.toolkit.conversational and agent.preset.memory.enabled
        self._memory = services.memory if remembers else None
        self._history: list[Turn] = []
        self._memories: list[str] = []
        self._latest: list[Round] = []

    async def open(self) -> None:
        """Pin the commits and recall, once for all of the run's loops."""
        message = self._message
        self.code = await self._services.codebase.snapshot(message.repos)
        self.checker = Checker(self.code)
        if self._memory is None or message.place is None:
            return
        tokens = self._agent.preset.memory.tokens
        recalled = await self._memory.recall(message.place, message.text, ceiling=self.ceiling, tokens=tokens)
        self._memories = recalled.memories
        for payload in recalled.turns:
            try:
                self._history.append(unpack(payload))
            except ValueError:
                log.warning("a stored turn cannot be read, and is left out")
        self.checker.witness(*self._history)

    async def loop(
        self,
        task: str | LoopState,
        *,
        capabilities: Sequence[str] | None = None,
        instructions: str = "",
        budget: BudgetPolicy | None = None,
    ) -> LoopResult:
        """Run the loop on a prompt, or resume it from its state. Raises `ModelError`.

        A stage may bring its own capabilities, instructions and budget. The ceiling and the other
        policies hold for every loop.
        """
        agent, services = self._agent, self._services
        if services.models is None:
            raise ModelError("no model is configured")
        policies = agent.policies.with_budget(budget) if budget else agent.policies
        toolkit = (
            agent.toolkit if capabilities is None else services.catalogue.toolkit(capabilities, policies)
        )
        persona = agent.preset.persona
        character = paragraphs(persona.soul, persona.instructions) if toolkit.conversational else ""
        instructions = paragraphs(character, toolkit.prompt, instructions)
        fixed = estimate_tokens(instructions) + sum(estimate_tokens(tool.text) for tool in toolkit.tools)
        room = policies.config.context_tokens - fixed
        state = LoopState(Turn(self._spoken(task))) if isinstance(task, str) else task
        loop = Loop(
            services.models,
            instructions,
            toolkit.capabilities,
            Dispatcher(toolkit.tools, policies, services.tool_slot, self.ceiling, self.emit),
            Window(services.context_slot, self.ceiling, room, self._history, self._memories),
            ToolContext(self.code, state.findings),
            Review(self.checker, services.verifier_slot, self.ceiling),
            lambda: time.monotonic() - self._started,
        )
        self.checker.witness(state.turn)
        answer = await loop.run(state)
        self._latest = state.turn.rounds
        return LoopResult(answer, state)

    def emit(self, event: Event) -> None:
        if isinstance(event, TokensUsed):
            self.usage += event.usage
        elif isinstance(event, RoundStarted):
            self.rounds += 1
        self._listener(event)

    def record(self, answer: str) -> Change:
        """The turn as history: the question, the latest loop's calls, and the answer."""
        message = self._message
        if self._memory is None or message.place is None:
            return Change()
        last = self._latest[-1] if self._latest else Round()
        rounds = [*self._latest[:-1], Round(answer, model=last.model, reasoning=last.reasoning)]
        # Reasoning goes over what was recalled, and a memory that is erased must not live on in it.
        payload = pack(Turn(self._spoken(message.text), rounds), with_reasoning=not self._memories)
        return self._memory.record(
            message.place, question=encodable(message.text), answer=answer, payload=payload
        )

    def _spoken(self, text: str) -> str:
        if self._message.speaker is not None:
            name = re.sub(r"[\s\[\]<>]+", " ", self._message.speaker).strip()[:80]
            text = f"[{name}] {text}"
        return encodable(text)
