"""The Redis server that the gateway runs itself."""

import asyncio
import os
import signal
import stat
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest
from redis.asyncio import Redis
from redis.exceptions import AuthenticationError, RedisError

from adapters.errors import Misconfigured
from gateway.settings.schema import Settings
from gateway.store.connection import open_store
from gateway.store.embedded import EmbeddedRedis
from gateway.store.program import server_program
from tests.fakes.server import until


@pytest.fixture(params=["data", "a folder with a very long name " * 4], ids=["short", "long"])
def settings(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("d") / request.param
    folder.mkdir()
    return Settings(data_dir=folder)


async def process_id(store):
    return (await store.redis.info("server"))["process_id"]


def is_running(process):
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(process, 0)
        return os.waitpid(process, os.WNOHANG) == (0, 0)
    return False


async def test_it_is_private_and_durable(settings):
    async with open_store(settings) as store:
        config = await store.redis.config_get("port", "appendfsync", "appendonly", "unixsocket")
        socket = config.pop("unixsocket")
        assert config == {"port": "0", "appendfsync": "always", "appendonly": "yes"}
        assert stat.S_IMODE(Path(socket).parent.stat().st_mode) == 0o700
        async with Redis(unix_socket_path=socket, retry=None) as stranger:
            with pytest.raises(AuthenticationError):
                await stranger.ping()
        await store.redis.set("kept", "yes")
    async with open_store(settings) as store:
        assert await store.redis.get("kept") == "yes"


async def test_it_is_shared_and_the_last_to_leave_stops_it(settings):
    starter = AsyncExitStack()
    process = await process_id(await starter.enter_async_context(open_store(settings)))
    async with open_store(settings) as guest:
        await starter.aclose()
        assert await process_id(guest) == process
    await until(lambda: not is_running(process))


async def test_it_is_started_again_if_it_is_killed(settings):
    async with open_store(settings) as store:
        await store.redis.set("kept", "yes")
        os.kill(killed := await process_id(store), signal.SIGKILL)

        async def back():
            with suppress(RedisError):
                return await process_id(store) != killed

        await until(back)
        assert await store.redis.get("kept") == "yes"


async def test_a_failed_download_names_the_other_ways(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (mirror := tmp_path / "empty-mirror").mkdir()
    with pytest.raises(Misconfigured, match=r"package manager.*MENSHEN_REDIS_URL.*MENSHEN_CONDA_CHANNEL"):
        await server_program(tmp_path, mirror.as_uri())


async def test_waiting_for_it_can_be_cancelled_at_any_moment(settings):
    """A process that ends while it starts the server again would otherwise never end."""

    async def stay():
        async with EmbeddedRedis(settings.data_dir, settings.conda_channel):
            await asyncio.sleep(10)

    async with open_store(settings):
        for steps in range(40):
            task = asyncio.create_task(stay())
            for _ in range(steps):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled()
