import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from adapters.feishu import Feishu
from adapters.feishu.timing import Timing
from tests.fakes.feishu import FakeFeishu
from tests.fakes.server import until

QUICK = Timing(first_retry=0.01, longest_retry=0.04)


class Gate:
    """Stands where the gateway's `admit` would. A text in `held` waits for `release`."""

    def __init__(self):
        self.admitted = []
        self.error = None
        self.held, self.waiting, self.release = set(), 0, asyncio.Event()

    async def __call__(self, inbound):
        if inbound.text in self.held:
            self.waiting += 1
            await self.release.wait()
        if self.error:
            raise self.error
        self.admitted.append(inbound)


@pytest.fixture
async def fake():
    async with FakeFeishu() as fake:
        yield fake


@pytest.fixture
def gate():
    return Gate()


@pytest.fixture
async def build(fake):
    async with aiohttp.ClientSession() as http:

        def build(timing=None, **settings):
            defaults = {"app_id": fake.app_id, "app_secret": fake.app_secret, "domain": fake.url}
            return Feishu(http, timing=replace(QUICK, **(timing or {})), **defaults | settings)

        yield build


@pytest.fixture
async def listening(build, gate):
    """Starts an adapter on the long connection, and returns it once connected."""
    tasks = []

    async def listening(**timing):
        feishu = build(timing)
        await feishu.start()
        tasks.append(asyncio.create_task(feishu.listen(gate)))
        await until(lambda: feishu.connected)
        return feishu

    yield listening
    for task in tasks:
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


@pytest.fixture
async def serving(fake, build, gate):
    """Serves an adapter's webhook, and returns the base URL."""
    async with AsyncExitStack() as stack:

        async def serving(started=True, **settings):
            secrets = {"verification_token": fake.verification_token, "encrypt_key": fake.encrypt_key}
            feishu = build(**secrets | settings)
            if started:
                await feishu.start()
            app = web.Application(client_max_size=2**20)
            app.add_routes(feishu.routes(gate))
            server = await stack.enter_async_context(TestServer(app))
            return f"http://127.0.0.1:{server.port}"

        yield serving


@pytest.fixture
async def hear(fake, serving, gate):
    """Delivers an event, which must be acknowledged, and returns what was admitted, if anything."""
    url = await serving()

    async def hear(event):
        gate.admitted.clear()
        assert await fake.deliver(event, url)
        return gate.admitted[0] if gate.admitted else None

    return hear
