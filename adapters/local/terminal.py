"""Turns typed lines into messages, and shows Markdown answers."""

import asyncio
import re
import sys
import threading
import time
import uuid
from concurrent.futures import Future

from rich.console import Console
from rich.markdown import Markdown

from adapters.messages import Destination, Inbound, Sender

# A repository or a model could otherwise drive the terminal with escape sequences.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Terminal:
    def __init__(self, principal: str, conversation: str) -> None:
        self._principal = principal
        self.conversation = f"{principal}:{conversation}"
        self._console = Console()

    def message(self, text: str) -> Inbound:
        return Inbound(
            id=f"local:{uuid.uuid4().hex}",
            sender=Sender(principal=self._principal),
            chat=self._principal,
            conversation=self.conversation,
            private=True,
            text=text.encode(errors="replace").decode().strip(),
            sent_at=time.time(),
            destination=Destination(platform="local", user=self._principal.partition(":")[2]),
        )

    def show(self, markdown: str) -> None:
        markdown = CONTROL_CHARACTERS.sub("", markdown)
        if self._console.is_terminal:
            self._console.print(Markdown(markdown, hyperlinks=False), "")
        else:
            print(markdown, flush=True)

    async def read(self) -> str | None:
        """The next line, or None at the end of input."""
        line: Future[str | None] = Future()
        line.set_running_or_notify_cancel()

        def wait() -> None:
            try:
                line.set_result(input("> " if sys.stdin.isatty() else ""))
            except EOFError:
                line.set_result(None)
            except Exception as error:
                line.set_exception(error)

        # Not the loop's executor, which would wait for one more line before the program could end.
        threading.Thread(target=wait, daemon=True).start()
        return await asyncio.wrap_future(line)
