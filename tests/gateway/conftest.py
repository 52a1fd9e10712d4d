import pytest

from gateway.store.client import make_client
from gateway.store.connection import Store


@pytest.fixture
async def store(redis, redis_server):
    async with make_client(redis_server.url) as client:
        yield Store(client, "menshen:")
