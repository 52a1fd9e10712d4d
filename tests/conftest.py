"""Fixtures that every folder of tests shares."""

import asyncio

import pytest
from hypothesis import settings
from redis.asyncio import Redis

from tests.services import RedisServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def redis_program():
    import shutil

    return shutil.which("redis-server")


@pytest.fixture(scope="session")
def redis_server(redis_program, tmp_path_factory):
    with RedisServer(redis_program, tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
async def redis(redis_server):
    """A client of a real, empty Redis."""
    async with Redis.from_url(redis_server.url, decode_responses=True) as client:
        await client.flushall()
        yield client
