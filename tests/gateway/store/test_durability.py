"""The warnings about a Redis that can lose data."""

import pytest

from gateway.settings.schema import Settings
from gateway.store.connection import open_store
from gateway.store.durability import durability_warnings
from tests.services import RedisServer

NO_CONFIG = ["--rename-command", "CONFIG", ""]


@pytest.mark.parametrize(
    ("options", "cures"),
    [
        (["--appendfsync", "always"], []),
        (["--appendfsync", "everysec"], ["Set appendfsync always"]),
        (["--appendonly", "no"], ["Set appendonly yes"]),
        (["--appendfsync", "always", "--maxmemory-policy", "volatile-lru"], ["maxmemory-policy noeviction"]),
        (["--appendfsync", "always", *NO_CONFIG], ["Check with its provider"]),
        (
            ["--appendonly", "no", "--maxmemory-policy", "allkeys-lru", *NO_CONFIG],
            ["maxmemory-policy noeviction", "Set appendonly yes"],
        ),
    ],
)
async def test_each_risk_gets_one_line_with_its_cure(redis_program, tmp_path, options, cures):
    with RedisServer(redis_program, tmp_path, *options) as server:
        async with open_store(Settings(redis_url=server.url)) as store:
            warnings = await durability_warnings(store)
    assert all(cure in line and "\n" not in line for cure, line in zip(cures, warnings, strict=True))
