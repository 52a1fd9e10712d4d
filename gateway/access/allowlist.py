"""The live allowlist. No replica caches it, so a change holds everywhere at once."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from agent_core.storage import Change, Command
from gateway.access.audit import Audit
from gateway.access.entries import Entry, Role, is_chat
from gateway.store.connection import Store, all_pages
from gateway.words import Problem

MAX_ENTRIES = 200_000


class Allowlist:
    def __init__(self, store: Store, audit: Audit, fixed: Iterable[Entry]) -> None:
        self._store, self._audit = store, audit
        self._fixed = {entry.principal: entry for entry in fixed}
        self._entries = store.key("allowlist")
        self._order = store.key("allowlist:order")
        self._admins = store.key("allowlist:admins")
        self._admins_version = store.key("allowlist:admins:version")

    async def find(self, principals: Sequence[str]) -> dict[str, Entry]:
        """The entries that these principals have, expired ones included."""
        stored = await self._store.redis.hmget(self._entries, principals) if principals else []
        entries = (Entry.model_validate_json(text) for text in stored if text)
        fixed = {principal: self._fixed[principal] for principal in principals if principal in self._fixed}
        return {entry.principal: entry for entry in entries} | fixed

    async def page(self, limit: int, cursor: str | None = None) -> tuple[list[Entry], str | None]:
        """Entries in order of principal, and the cursor of the next page."""
        after = cursor or ""
        stored: Any = await self._store.redis.zrangebylex(self._order, f"({after}", "+", 0, limit + 1)
        principals = sorted({*stored, *(principal for principal in self._fixed if principal > after)})
        found = await self.find(principals[:limit])
        return [found[p] for p in sorted(found)], principals[limit - 1] if len(principals) > limit else None

    async def admins(self) -> list[Entry]:
        stored: Any = await self._store.redis.smembers(self._admins)
        fixed = (entry.principal for entry in self._fixed.values() if entry.role is Role.ADMIN)
        found = await self.find(sorted({*stored, *fixed}))
        return [entry for entry in found.values() if entry.role is Role.ADMIN and entry.live]

    async def everyone(self) -> list[Entry]:
        """It reads the whole list, so it is not for a message's path."""
        return await all_pages(self.page)

    def request_key(self, principal: str) -> str:
        """Holds a stranger's request for access, until it is decided or they are admitted."""
        return self._store.key(f"request:{principal}")

    def told_key(self, principal: str) -> str:
        """Set once a stranger has been told their id, and cleared when their entry changes."""
        return self._store.key(f"told:{principal}")

    def check(self, entry: Entry) -> None:
        """Raise `Problem` if this entry could never be granted."""
        if (fixed := self._fixed.get(entry.principal)) and fixed.terms != entry.terms:
            raise Problem("entry_fixed", principal=entry.principal, variable=fixed.granted_by)
        if is_chat(entry.principal) and entry.role is not Role.MEMBER:
            raise Problem("chat_role", principal=entry.principal)
        if not entry.live:
            raise Problem("expiry_passed", principal=entry.principal)

    async def grant(self, entries: Sequence[Entry]) -> Change:
        """Add or replace all of these entries."""
        for entry in entries:
            self.check(entry)
        wanted = {entry.principal: entry for entry in entries if entry.principal not in self._fixed}
        guard = await self._keep_an_admin(wanted)
        present = await self.find(list(wanted))
        if await self._store.redis.hlen(self._entries) + len(wanted) - len(present) > MAX_ENTRIES:
            raise Problem("allowlist_full", limit=MAX_ENTRIES)
        commands: list[Command] = []
        for principal, entry in wanted.items():
            if principal in present and present[principal].terms == entry.terms:
                continue
            stored = entry.model_copy(update={"granted_at": datetime.now(UTC)}).model_dump_json()
            record = self._audit.change(
                "grant", entry.granted_by, principal=principal, role=entry.role, expires_at=entry.expires_at
            )
            commands += [
                ("HSET", self._entries, principal, stored),
                ("ZADD", self._order, 0, principal),
                ("SADD" if entry.role is Role.ADMIN else "SREM", self._admins, principal),
                ("DEL", self.told_key(principal), self.request_key(principal)),
                *record.commands,
            ]
        return guard + Change(tuple(commands))

    async def revoke(self, principals: Sequence[str], actor: str) -> Change:
        """Remove all of these entries."""
        change = await self._keep_an_admin(dict.fromkeys(p for p in principals if p not in self._fixed))
        present = await self.find(principals)
        for principal in dict.fromkeys(principals):
            if principal not in present:
                raise Problem("no_such_entry", principal=principal)
            if present[principal].fixed:
                raise Problem("entry_fixed", principal=principal, variable=present[principal].granted_by)
            removal = (
                ("HDEL", self._entries, principal),
                ("ZREM", self._order, principal),
                ("SREM", self._admins, principal),
            )
            change += Change(removal) + self._audit.change("revoke", actor, principal=principal)
        return change

    async def _keep_an_admin(self, changes: Mapping[str, Entry | None]) -> Change:
        """Refuse to lose the last admin, and expect the admins to stay as they were read."""
        version: Any = await self._store.redis.get(self._admins_version)
        before = await self.admins()
        after = [admin for admin in before if admin.principal not in changes]
        after += [entry for entry in changes.values() if entry and entry.role is Role.ADMIN]
        if (before and not after) or (_any_lasting(before) and not _any_lasting(after)):
            raise Problem("last_admin")
        commands = (("INCR", self._admins_version),) if after != before else ()
        return Change(commands, {self._admins_version: version or ""})


def _any_lasting(admins: list[Entry]) -> bool:
    return any(admin.expires_at is None for admin in admins)
