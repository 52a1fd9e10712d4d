"""The fake platforms and model, made slow and unreliable, and keeping a record of what reaches them."""

import asyncio
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from random import Random

from tests.fakes import model_wire
from tests.fakes.feishu import FakeFeishu
from tests.fakes.model import Fail, FakeModel, Stream
from tests.fakes.slack import FakeSlack
from tests.faults.checker import TAG, Send

QUESTION = re.compile(r"Explain (q\d+) in (\d) paragraphs for (\w+)")
SEND_FAULTS = {"rate_limit": 0.01, "server_error": 0.02, "lost_response": 0.02}
SLOW_SHARE = 0.3  # of answers, which so grow in a draft
# Three paragraphs of this need two messages on Feishu, and three on Slack.
FILLER = " and so on" * 900


@dataclass
class Moment:
    """A replica is waiting for the answer to a request, so a fault can be aimed at it."""

    route: str
    """ "model", or a send's route."""
    platform: str
    replica: str
    question: str
    delay: float = 0
    """Set it to make the request land that much later."""


class Record:
    def __init__(self, seed):
        self.seed = seed
        self.questions, self.sends, self.faults = [], [], []
        self.injected = Counter()
        self.entered = Counter()
        """The acknowledged messages, by platform and transport."""
        self.killed = {}
        """When each killed replica died."""
        self.held = 0
        """The requests that are being made to land late."""
        self.model_calls = defaultdict(list)
        """For each question, when it was put to the model and by which replica."""
        self.watchers = []
        """Each is called with every `Moment`."""
        self._draws = Counter()

    def random(self, *subject):
        """Dice for a subject's next event, which do not depend on how other subjects' events interleave."""
        self._draws[subject] += 1
        return Random(f"{self.seed} {subject} {self._draws[subject]}")

    async def pass_through(self, moment):
        for watcher in list(self.watchers):
            watcher(moment)
        if moment.delay:
            self.held += 1
            await asyncio.sleep(moment.delay)
            self.held -= 1


class _Unreliable:
    def __init__(self, record):
        super().__init__()
        self._record = record
        self._begun, self._finished = {}, []

    def leftovers(self):
        """The drafts that never became an answer, and the answers that were changed again."""
        changed = [shown for shown, text in self._finished if shown.text != text or shown.unfinished]
        overwritten = [Send("edit", (it.chat, it.thread), f"changed: {it.text}", 0, 0, 0) for it in changed]
        return [*map(self._begun.get, self.drafts), *overwritten]

    async def _receive(self, route, request, handle):
        record, arrived, body = self._record, time.monotonic(), await request.text()
        tag, writer = TAG.search(body), re.search(r"by (replica\d+)", body)
        random = record.random("send", tag and tag.group(1, 2))
        if tag and writer:
            await record.pass_through(Moment(route, self.name, writer[1], tag[1]))
        await asyncio.sleep(random.uniform(0, 0.05))

        fault = random.choices([*SEND_FAULTS, None], [*SEND_FAULTS.values(), 1 - sum(SEND_FAULTS.values())])[
            0
        ]
        # No sender could tell a response URL's lost response from a lost request: see test_delivery.py.
        if fault == "lost_response" and (route == "response_url" or request.transport is None):
            fault = None
        before = len(self.shown)
        self.fail_sends(fault)
        try:
            response = await handle(request)  # Its body has been read, so nothing else runs meanwhile.
        finally:
            if fault and not self._faults:
                record.injected[f"send: {fault}"] += 1
            self._faults.clear()
        latency = random.uniform(0, 0.05)
        for shown in self.shown[before:]:
            place = shown.chat, shown.thread
            record.sends.append(Send(route, place, shown.text, arrived, shown.at, shown.at + latency))
            self._finished.append((shown, shown.text))
        for id in self.drafts.keys() - self._begun.keys():
            draft, record.injected["drafts"] = self.drafts[id], record.injected["drafts"] + 1
            self._begun[id] = Send(
                route, (draft.chat, draft.thread), f"draft {id}", arrived, draft.at, draft.at
            )
        await asyncio.sleep(latency)
        return response


class UnreliableFeishu(_Unreliable, FakeFeishu):
    async def _send(self, request):
        return await self._receive("feishu", request, super()._send)

    async def _edit(self, request):
        return await self._receive("feishu", request, super()._edit)

    def conversation(self, event):
        chat, topic = self.places[event["event"]["message"]["message_id"]]
        return f"feishu-chat:{chat}", topic


class UnreliableSlack(_Unreliable, FakeSlack):
    async def _api(self, request):
        if not (method := request.match_info["method"]).startswith("chat."):
            return await super()._api(request)
        route = "slack post" if method in ("chat.postMessage", "chat.startStream") else "slack edit"
        return await self._receive(route, request, super()._api)

    async def _respond(self, request):
        return await self._receive("response_url", request, super()._respond)

    def conversation(self, event):
        """A mention outside any thread starts one."""
        message = event["event"]
        started = None if message.get("channel_type") == "im" else message["ts"]
        return f"slack-channel:{message['channel']}", message.get("thread_ts", started)


class UnreliableModel(FakeModel):
    """Each replica names itself as its model. A question says how many paragraphs to answer with."""

    def __init__(self, record):
        super().__init__()
        self._record = record

    async def _serve(self, request):
        body = await request.json()
        question, paragraphs, platform = self._question(body)
        self._record.model_calls[question].append((time.monotonic(), body["model"]))
        if paragraphs and not self._stumbles(question):
            await self._record.pass_through(Moment("model", platform, body["model"], question))
        await asyncio.sleep(self._record.random("model", question).uniform(0.05, 0.5))
        self.requests.clear()
        return await super()._serve(request)

    def _next_step(self, body):
        question, paragraphs, _ = self._question(body)
        random, injected = self._record.random("draft", question), self._record.injected
        if not paragraphs:
            injected["model: lasting error"] += 1
            return Fail(random.choice([400, 500]))
        draft = len(self._record.model_calls[question])
        tags = [f"{question}p{n + 1}d{draft} by {body['model']}" for n in range(paragraphs)]
        if self._stumbles(question):
            injected["model: passing error"] += 1
            return random.choice([Fail(429), Fail(500), Fail(503), Stream(tags[:1], finish="drop")])
        text = "\n\n".join(tag + FILLER * (paragraphs > 1) for tag in tags)
        if random.random() > SLOW_SHARE:
            return text
        asyncio.get_running_loop().call_later(random.uniform(0.7, 2), (pause := asyncio.Event()).set)
        return Stream([f"{text} and", pause, " that is all"])

    def _stumbles(self, question):
        """Only ever on a question's first call, so that a retry is owed the real answer."""
        first = len(self._record.model_calls[question]) == 1
        return first and Random(f"{self._record.seed} {question}").random() < 0.05

    def _question(self, body):
        name, paragraphs, platform = QUESTION.findall(model_wire.user_text(body["messages"][-1]))[-1]
        return name, int(paragraphs), platform
