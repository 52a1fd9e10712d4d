"""Delivers people's messages as a platform does: an event until it is acknowledged, a command only once."""

import asyncio
import time

from tests.faults.checker import Question

LOST_ACKNOWLEDGEMENTS, NEEDLESS_REDELIVERIES = 0.03, 0.1


class Driver:
    def __init__(self, record, cluster, tasks):
        self._record, self._cluster, self._tasks = record, cluster, tasks

    async def converse(self, conversation):
        await asyncio.sleep(conversation.begins)
        for message in conversation.messages:
            tried = asyncio.Event()
            ask = self._command if conversation.place == "command" else self._event
            self._tasks.create_task(ask(conversation, message, tried))
            if not message.hasty:
                await tried.wait()
            await asyncio.sleep(message.gap)

    async def _event(self, conversation, message, tried):
        fake, injected = self._cluster.platforms[conversation.platform], self._record.injected
        group = None if conversation.place == "direct" else conversation.name
        thread = conversation.name if conversation.place == "thread" else None
        event = fake.event(message.user, _text(conversation, message), group, thread=thread)
        question = self._note(message, fake.conversation(event))
        random = self._record.random("delivery", message.name)
        if random.random() < NEEDLESS_REDELIVERIES:
            injected["delivery: needless repeat"] += 1
            self._tasks.create_task(self._repeat(fake, event, question, random.choice([0, 0.1, 1, 4])))
        while True:
            lost = random.random() < LOST_ACKNOWLEDGEMENTS
            if await self._deliver(fake, event, question, lost) and lost:
                injected["delivery: lost acknowledgement"] += 1
            tried.set()
            if question.acknowledged:
                return
            await asyncio.sleep(random.uniform(0.1, 1.5))
            injected["delivery: redelivery"] += 1
            event = fake.again(event)

    async def _repeat(self, fake, event, question, after):
        await asyncio.sleep(after)
        await self._deliver(fake, fake.again(event), question)

    async def _deliver(self, fake, event, question, lose_acknowledgement=False):
        entrances = self._cluster.entrances(fake)
        if not entrances:
            return False
        gateway = self._record.random("entrance", question.name).choice(entrances)
        if (stored := await fake.deliver(event, gateway)) and not lose_acknowledgement:
            self._acknowledge(question, fake, gateway)
        return stored

    async def _command(self, conversation, message, tried):
        slack = self._cluster.platforms["slack"]
        question = self._note(message, (slack.group(conversation.name), None))
        question.elsewhere = slack.direct(message.user), None
        form, reply = (
            slack.command_form(message.user, _text(conversation, message), group=conversation.name),
            None,
        )
        if entrances := self._cluster.entrances(slack):
            gateway = self._record.random("entrance", question.name).choice(entrances)
            reply = await slack.submit(form, gateway)
        if reply is None:
            self._record.injected["command: not acknowledged"] += 1
        elif "not stored" in reply.get("text", ""):
            self._record.injected["command: told to try again"] += 1
        else:
            self._acknowledge(question, slack, gateway)
        tried.set()

    def _note(self, message, conversation):
        question = Question(message.name, conversation, message.paragraphs, time.monotonic())
        self._record.questions.append(question)
        return question

    def _acknowledge(self, question, fake, gateway):
        if not question.acknowledged:
            question.acknowledged = time.monotonic()
            self._record.entered[f"{fake.name} {'webhook' if gateway else 'socket'}"] += 1


def _text(conversation, message):
    return f"Explain {message.name} in {message.paragraphs} paragraphs for {conversation.platform}"
