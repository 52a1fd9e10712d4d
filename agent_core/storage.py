"""Writes to Redis as values, so that a caller can commit several owners' writes in one atomic step."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from redis.asyncio import Redis

Command = tuple[str | int | float, ...]

APPLY_LUA = """
local function apply(encoded)
  local change = cjson.decode(encoded)
  for key, value in pairs(change.expects) do
    if (redis.call('GET', key) or '') ~= value then return 0 end
  end
  for _, command in ipairs(change.commands) do redis.call(unpack(command)) end
  return 1
end
"""


@dataclass(frozen=True)
class Change:
    """Commands that run together, and only if each key in `expects` still holds that text ("": unset)."""

    commands: tuple[Command, ...] = ()
    expects: Mapping[str, str] = field(default_factory=dict)

    def __add__(self, other: "Change") -> "Change":
        return Change(self.commands + other.commands, {**self.expects, **other.expects})

    def encode(self) -> str:
        """The argument of the Lua function `apply`."""
        commands = [[str(word) for word in command] for command in self.commands]
        return json.dumps({"commands": commands, "expects": dict(self.expects)}, ensure_ascii=False)

    async def apply(self, redis: Redis) -> bool:
        """Commit it on its own. False, with nothing written, if an expectation no longer holds."""
        script = redis.register_script(APPLY_LUA + "return apply(ARGV[1])")
        return bool(await script(args=[self.encode()]))
