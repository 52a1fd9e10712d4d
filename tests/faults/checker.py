"""Judges a run from the outside: by what the platforms sent and were sent, and by when the faults fell.

It imports nothing of the product, and sees no Redis key and no log. All times are on one clock.

- **Owed.** Each acknowledged question is owed one whole answer, in its own conversation. A question
  that was never acknowledged is owed nothing, but if any of its answer shows, all of it must, once.
- **An answer** is the model's paragraphs, each tagged `q17p2d5`: question 17, paragraph 2, of the
  model's fifth draft. Where the model was set to fail for good, it is the one sentence that says so.
  No other reply is an answer, so a refusal or an apology leaves its question lost.
- **A draft** must become its answer or go, and nothing may change an answer that is finished.
- **Order.** A question precedes those first sent after its acknowledgement arrived. Until then the
  platform cannot know whether it was stored, so either order is right. Answers never interleave.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import permutations

TAG = re.compile(r"\b(q\d+)p(\d+)d(\d+)\b")
MODEL_FAILED = "the model could not answer"
# A send is in flight from the worker's last word to Redis before it, to its first word after.
# A platform sees only the middle of that, so this many seconds are allowed at each end.
MARGIN = 1.5


@dataclass
class Question:
    name: str
    conversation: tuple
    """The chat and the thread."""
    paragraphs: int
    """How many its answer has. 0 if the model fails for good: one such question to a conversation."""
    sent: float
    """When its first delivery began."""
    acknowledged: float | None = None
    elsewhere: tuple | None = None
    """Where else its answer may go: the direct chat, for a slash command."""


@dataclass(frozen=True)
class Send:
    """A request that made a message show."""

    route: str
    """ "feishu", "slack post", "slack edit" or "response_url"."""
    conversation: tuple
    text: str
    arrived: float
    shown: float
    answered: float


@dataclass
class Fault:
    kind: str
    """Only a replica's "kill" or "pause" can excuse a duplicate. A "redis kill" keeps a send in flight."""
    began: float
    ended: float | None = None


@dataclass
class Verdict:
    """Each list names questions, but for the last three, which hold texts."""

    answered: list = field(default_factory=list)
    model_failures: list = field(default_factory=list)
    """Those of `answered` whose answer is the sentence."""
    lost: list = field(default_factory=list)
    doubled: list = field(default_factory=list)
    out_of_order: list = field(default_factory=list)
    ordered_pairs: int = 0
    """The pairs of answers for which an order was owed."""
    excused: Counter = field(default_factory=Counter)
    """Duplicates, by route and fault."""
    refusals: list = field(default_factory=list)
    dead_letters: list = field(default_factory=list)
    strays: list = field(default_factory=list)

    @property
    def wrong(self):
        names = "lost", "doubled", "out_of_order", "refusals", "dead_letters", "strays"
        return {name: getattr(self, name) for name in names if getattr(self, name)}


def check(questions, sends, faults, lease_seconds, leftovers=()):
    verdict = Verdict()
    for draft in leftovers:
        _check_leftover(draft, faults, lease_seconds, verdict)
    answers = _attribute(questions, sorted(sends, key=lambda send: send.shown), verdict)
    spans = defaultdict(list)
    for question in questions:
        answer = answers[question.name]
        if not answer:
            if question.acknowledged is not None:
                verdict.lost.append(question.name)
            continue
        first_shown = {}
        for send in answer:
            for paragraph in _paragraphs(send):
                first_shown.setdefault(paragraph, send.shown)
        if sorted(first_shown) != list(range(1, question.paragraphs + 1) or [0]):
            verdict.lost.append(question.name)
        else:
            verdict.answered.append(question.name)
            verdict.model_failures += [question.name] * (not question.paragraphs)
        if _is_doubled(answer, faults, lease_seconds, verdict.excused):
            verdict.doubled.append(question.name)
        if list(first_shown) != sorted(first_shown):
            verdict.out_of_order.append(question.name)
        spans[question.conversation].append((question, min(first_shown.values()), max(first_shown.values())))
    for conversation in spans.values():
        _check_order(conversation, verdict)
    return verdict


def _attribute(questions, sends, verdict):
    """Each question's sends. What answers no question in its place is counted apart."""
    by_name = {question.name: question for question in questions}
    doomed = {question.conversation: question for question in questions if not question.paragraphs}
    assert len(doomed) == sum(not question.paragraphs for question in questions), (
        "sentences would be mixed up"
    )
    answers = defaultdict(list)
    for send in sends:
        names = {name for name, _, _ in TAG.findall(send.text)}
        question = by_name.get(names.pop()) if len(names) == 1 else None
        if MODEL_FAILED in send.text:
            question = doomed.get(send.conversation)
        if (
            question
            and question.sent < send.shown
            and send.conversation in (question.conversation, question.elsewhere)
        ):
            answers[question.name].append(send)
        elif "MENSHEN_" in send.text:  # Each limit's refusal names its setting.
            verdict.refusals.append(send.text)
        elif "set it aside" in send.text:
            verdict.dead_letters.append(send.text)
        else:
            verdict.strays.append(send.text[:200])
    return answers


def _paragraphs(send):
    return [int(number) for _, number, _ in TAG.findall(send.text)] or [0]


def _is_doubled(answer, faults, lease_seconds, excused):
    # What was in flight had been committed, so an excusable copy is the same to the letter.
    copies = defaultdict(list)
    for send in answer:
        copies[send.text].append(send)
    paragraphs = [paragraph for same in copies.values() for paragraph in _paragraphs(same[0])]
    drafts = {draft for text in copies for _, _, draft in TAG.findall(text)}
    doubled = len(drafts) > 1 or len(paragraphs) > len(set(paragraphs))

    unspent = list(faults)  # An answer's parts go one at a time, so a fault catches at most one.
    for same in copies.values():
        extra = len(same) - 1
        for send in same if extra else ():
            ended = _flight_end(send, faults)
            fault = next((one for one in unspent if _excuses(one, send, ended, same, lease_seconds)), None)
            if extra and fault:
                unspent.remove(fault)
                excused[f"{send.route} at a {fault.kind}"] += 1
                extra -= 1
        doubled |= extra > 0
    return doubled


def _flight_end(send, faults):
    """A worker cannot record a send while Redis is down."""
    ended = send.answered + MARGIN
    for fault in faults:
        if fault.kind == "redis kill" and fault.began <= ended:
            ended = max(ended, fault.ended + MARGIN)
    return ended


def _excuses(fault, send, flight_end, copies, lease_seconds):
    if fault.kind not in ("kill", "pause"):
        return False
    caught = send.arrived - MARGIN <= fault.began <= flight_end
    frozen = fault.kind == "pause" and 0 <= send.arrived - fault.ended <= MARGIN
    repeated_after = any(copy is not send and copy.arrived > fault.began for copy in copies)
    # A takeover comes a whole lease after a send begins, and must find a post that has landed by then.
    landed_late = copies[0].shown > fault.began + lease_seconds - MARGIN
    untraceable = send.route == "response_url" or (send.route == "slack post" and landed_late)
    return (caught or frozen) and repeated_after and untraceable


def _check_leftover(draft, faults, lease_seconds, verdict):
    """Like a post, a draft on Slack may land after the takeover has looked for it."""
    for fault in faults:
        caught = draft.arrived - MARGIN <= fault.began <= draft.answered + MARGIN
        frozen = fault.kind == "pause" and 0 <= draft.arrived - fault.ended <= MARGIN
        late = draft.shown > fault.began + lease_seconds - MARGIN
        if draft.route == "slack post" and fault.kind in ("kill", "pause") and (caught or frozen) and late:
            verdict.excused[f"slack draft at a {fault.kind}"] += 1
            return
    verdict.strays.append(draft.text[:200])


def _check_order(spans, verdict):
    for (one, began, ended), (other, other_began, _) in permutations(spans, 2):
        owed = one.acknowledged is not None and one.acknowledged <= other.sent
        verdict.ordered_pairs += owed
        too_soon = other_began < ended and (owed or began < other_began)
        if too_soon and other.name not in verdict.out_of_order:
            verdict.out_of_order.append(other.name)
