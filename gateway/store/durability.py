"""What a Redis's own settings could lose."""

from typing import Any

from redis.exceptions import ResponseError

from gateway.store.connection import Store


async def durability_warnings(store: Store) -> list[str]:
    """One line for each risk, with the setting and its cure."""
    info: Any = await store.redis.info()
    warnings = []
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        warnings.append(
            f"Redis has maxmemory-policy {policy}, so when full it drops stored data unasked. "
            "Set maxmemory-policy noeviction."
        )
    if not info.get("aof_enabled"):
        warnings.append(
            "Redis has appendonly no, so a restart loses all that was stored since its last snapshot, "
            "if it takes any. Set appendonly yes and appendfsync always."
        )
    elif (fsync := await _appendfsync(store)) is None:
        warnings.append(
            "Redis does not show its appendfsync, so a crash of its host may lose acknowledged messages. "
            "Check with its provider that appendfsync is always."
        )
    elif fsync != "always":
        warnings.append(
            f"Redis has appendfsync {fsync}, so a crash of its host loses the last acknowledged messages. "
            "Set appendfsync always."
        )
    return warnings


async def _appendfsync(store: Store) -> str | None:
    """INFO does not hold it, and managed services often forbid CONFIG."""
    try:
        found: Any = await store.redis.config_get("appendfsync")
    except ResponseError:
        return None
    return str(found["appendfsync"]) if found else None
