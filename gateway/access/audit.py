"""The audit log: who did what to whom, and never the text of a message."""

import heapq
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

from agent_core.storage import Change
from gateway.store.connection import Store, added_at

# Two streams, so that no flood of refusals can push a grant out of the log.
CHANGES, ACTIVITY = "audit:changes", "audit:activity"
CURSOR = r"([1-9][0-9]{0,17}-[0-9]{1,18})?_([1-9][0-9]{0,17}-[0-9]{1,18})?"
MOST_SEARCHED = 1000


class Audit:
    def __init__(self, store: Store, keep: int) -> None:
        self._store, self._keep = store, keep

    def change(self, action: str, actor: str, **details: object) -> Change:
        """Something that alters who may do what."""
        return self._record(CHANGES, action, actor, details)

    def activity(self, action: str, actor: str, **details: object) -> Change:
        """Something that any sender can cause."""
        return self._record(ACTIVITY, action, actor, details)

    async def page(
        self, limit: int, cursor: str | None = None, wanted: Callable[[dict[str, Any]], bool] | None = None
    ) -> tuple[list[dict[str, Any]], str | None]:
        """Records, newest first, and the cursor of the next page. A page looks at only so many."""
        ends, reach = (cursor or "_").split("_"), MOST_SEARCHED if wanted else limit
        rows = []
        for stream, key in enumerate((CHANGES, ACTIVITY)):
            before = f"({ends[stream]}" if ends[stream] else "+"
            found: Any = await self._store.redis.xrevrange(self._store.key(key), before, count=reach + 1)
            rows += [(tuple(map(int, id.split("-"))), stream, id, fields) for id, fields in found]
        records: list[dict[str, Any]] = []
        seen = 0
        for _, stream, id, fields in heapq.nlargest(reach, rows):
            if len(records) == limit:
                break
            records += filter(wanted, [{"at": added_at(id, "milliseconds"), **json.loads(fields["record"])}])
            ends[stream], seen = id, seen + 1
        return records, "_".join(ends) if len(rows) > seen else None

    def _record(self, stream: str, action: str, actor: str, details: dict[str, object]) -> Change:
        record = json.dumps({"action": action, "actor": actor, **details}, default=datetime.isoformat)
        return Change((("XADD", self._store.key(stream), "MAXLEN", "~", self._keep, "*", "record", record),))
