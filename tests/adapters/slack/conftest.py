import asyncio
from contextlib import AsyncExitStack

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from adapters.slack import Slack
from tests.fakes.server import until
from tests.fakes.slack import SIGNING_SECRET, FakeSlack


class Inbox(list):
    """The gateway's `admit`: it keeps what it is given, unless told to wait or fail."""

    def __init__(self):
        super().__init__()
        self.open = asyncio.Event()
        self.open.set()
        self.error = None
        self.entries = 0

    async def __call__(self, inbound):
        self.entries += 1
        await self.open.wait()
        if self.error:
            raise self.error
        self.append(inbound)


@pytest.fixture
async def fake():
    async with FakeSlack() as fake:
        yield fake


@pytest.fixture
def inbox():
    return Inbox()


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as http:
        yield http


@pytest.fixture
def build(fake, http):
    def build(session=http, **changes):
        settings = {
            "bot_token": fake.bot_token,
            "signing_secret": SIGNING_SECRET,
            "api_url": f"{fake.url}/api",
        }
        return Slack(session, **settings | {"reconnect_pause": 0.01} | changes)

    return build


@pytest.fixture
async def slack(build):
    slack = build()
    await slack.start()
    return slack


@pytest.fixture
async def serve(build, inbox):
    """Starts an adapter's webhook, and returns its URL."""

    async def serve():
        slack, app = build(), web.Application(client_max_size=2**20)
        await slack.start()
        app.add_routes(slack.routes(inbox))
        server = await stack.enter_async_context(TestServer(app))
        return f"http://127.0.0.1:{server.port}"

    async with AsyncExitStack() as stack:
        yield serve


@pytest.fixture
async def webhook(serve):
    return await serve()


@pytest.fixture
async def listen(build, fake, inbox):
    """Starts an adapter in Socket Mode, and returns it with its task."""
    tasks = []

    async def listen(wait=True, **changes):
        slack = build(**{"app_token": fake.app_token} | changes)
        await slack.start()
        tasks.append(asyncio.create_task(slack.listen(inbox)))
        await until(lambda: slack.connected or not wait)
        return slack, tasks[-1]

    yield listen
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@pytest.fixture(params=["webhook", "socket"])
async def gateway(request, serve, listen):
    """What to pass the fake so that it delivers by each transport in turn."""
    if request.param == "webhook":
        return await serve()
    await listen()
    return None
