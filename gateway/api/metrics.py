"""`/metrics`. The queue's figures are read from Redis at each scrape, so every replica gives the same."""

import asyncio
import math
from contextlib import suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from redis.exceptions import RedisError

from gateway.queue.queue import Queue, QueueState
from gateway.telemetry.metrics import Metrics


def metrics_routes(metrics: Metrics, queue: Queue) -> list[web.RouteDef]:
    async def scrape(_: web.Request) -> web.Response:
        state = unknown = QueueState(math.nan, math.nan, math.nan, math.nan)
        with suppress(RedisError, TimeoutError):
            async with asyncio.timeout(1):
                state = await queue.state()
        metrics.redis_up.set(state is not unknown)
        metrics.queue_depth.set(state.depth)
        metrics.queue_running.set(state.running)
        metrics.queue_age.set(state.age_seconds)
        metrics.dead_letters.set(state.dead_letters)
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(metrics.registry), headers=headers)

    return [web.get("/metrics", scrape)]
