"""The Redis client: a bounded pool, with timeouts, whose commands can always be cancelled."""

import asyncio
from typing import Any

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff


def make_client(url: str) -> Redis:
    pool = BlockingConnectionPool.from_url(
        url,
        decode_responses=True,
        max_connections=32,
        timeout=10,
        socket_timeout=5,
        socket_connect_timeout=2,
        # One immediate retry replaces a connection that died while it was idle.
        retry=Retry(NoBackoff(), 1, supported_errors=(exceptions.ConnectionError,)),
    )
    pool.connection_class = type("Connection", (_Cancellable, pool.connection_class), {})
    return Redis.from_pool(pool)


class _Cancellable(AbstractConnection):
    """redis-py writes under `asyncio.wait_for`, which in Python 3.11 can swallow a cancellation.

    A timeout would then never fire, and a task that was told to stop would run on for ever.
    """

    async def send_packed_command(self, command: Any, check_health: bool = True) -> None:
        task = asyncio.current_task()
        assert task
        asked = task.cancelling()
        await super().send_packed_command(command, check_health)
        if task.cancelling() > asked:
            await self.disconnect(nowait=True)  # Its reply must not be read as the next command's.
            raise asyncio.CancelledError
