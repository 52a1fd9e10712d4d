"""One loop."""

from typing import TYPE_CHECKING

from agent_core.message import AgentMessage
from agent_core.strategies.base import Strategy

if TYPE_CHECKING:
    from agent_core.run import Run


class Single(Strategy):
    name = "single"

    async def execute(self, runtime: "Run", message: AgentMessage) -> str:
        return (await runtime.loop(message.text)).answer
