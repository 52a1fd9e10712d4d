"""What a reviewer can do to an entry. No tool reaches this module, so no model can approve anything."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agent_core.knowledge.entry import OPEN, SERVED, Entry, KnowledgeError, State
from agent_core.knowledge.store import Knowledge, Repos, duplicates
from agent_core.knowledge.validator import Validator, quality

MAX_EDITS = 1000


@dataclass(frozen=True)
class Reviewer:
    """Each act returns the entries to save, its own first. Raises `KnowledgeError`.

    `version` is the one that the person saw. The act is refused if there has been another since.
    """

    knowledge: Knowledge
    actor: str
    repos: Repos = None

    async def approve(self, id: str, version: int | None = None) -> list[Entry]:
        """Activate a pending entry, or a stale one whose lines are back. With a proposal, carry that out."""
        entry = await self._seen(id, version)
        if version is None and entry.act == "edit" and entry.actor != self.actor:
            raise KnowledgeError(
                "version", f"{entry.id} was edited: read it, and name version {entry.version}"
            )
        content, anchors = entry.content, entry.anchors
        if proposal := entry.proposal:
            if proposal.action == "retire":
                return [entry.revised("approve", self.actor, state=State.DEPRECATED, proposal=None)]
            content, anchors = proposal.content, proposal.anchors
        else:
            _expect(entry, State.PENDING, State.STALE)
        if lost := [anchor.source for anchor in anchors if anchor.lost]:
            raise KnowledgeError("state", f"the lines of {', '.join(lost)} have changed: edit its sources")
        # Two turns can submit the same lesson at the same moment.
        nearest = await self.knowledge.nearest(content, self.repos)
        served = [other for other in nearest if other.state in SERVED and other.id != entry.id]
        if twins := await duplicates(content, served):
            raise KnowledgeError("state", f"it is nearly the same as {twins[0].id}: edit it, or reject it")
        fields = {"content": content, "anchors": anchors, "quality": quality(content, anchors)}
        superseded = await self.knowledge.select(
            lambda other: other.id == content.supersedes and other.state in SERVED, self.repos
        )
        return [
            entry.revised("approve", self.actor, state=State.ACTIVE, proposal=None, **fields),
            *(
                old.revised("supersede", self.actor, state=State.DEPRECATED, proposal=None)
                for old in superseded
            ),
        ]

    async def reject(self, id: str, version: int | None = None) -> list[Entry]:
        """Turn down a pending entry, or an entry's proposal."""
        if (entry := await self._seen(id, version)).proposal:
            return [entry.revised("reject", self.actor, proposal=None)]
        _expect(entry, State.PENDING)
        return [entry.revised("reject", self.actor, state=State.REJECTED)]

    async def retire(self, id: str, version: int | None = None) -> list[Entry]:
        _expect(entry := await self._seen(id, version), *sorted(SERVED))
        return [entry.revised("retire", self.actor, state=State.DEPRECATED, proposal=None)]

    async def edit(
        self, id: str, version: int, fields: Mapping[str, Any], validator: Validator
    ) -> list[Entry]:
        """Its state stays. Any proposal goes, since it was made for other words."""
        _expect(entry := await self._seen(id, version), *sorted(OPEN))
        if entry.version >= MAX_EDITS:
            raise KnowledgeError("state", f"{entry.id} has {MAX_EDITS} versions: supersede it instead")
        content, anchors = await validator.check(fields, instead_of=entry)
        changed = {"content": content, "anchors": anchors, "quality": quality(content, anchors)}
        return [entry.revised("edit", self.actor, proposal=None, **changed)]

    async def _seen(self, id: str, version: int | None) -> Entry:
        entry = await self.knowledge.get(id, self.repos)
        if version not in (None, entry.version):
            since = f"{entry.act} by {entry.actor}"
            raise KnowledgeError("version", f"{entry.id} is now at version {entry.version} ({since})")
        return entry


def _expect(entry: Entry, *states: State) -> None:
    if entry.state not in states:
        raise KnowledgeError("state", f"{entry.id} is {entry.state}, and not {' or '.join(states)}")
