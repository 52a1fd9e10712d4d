"""Connecting to an operator's Redis."""

import asyncio

import pytest
import trustme

from adapters.errors import Misconfigured
from gateway.settings.schema import Settings
from gateway.store import connection
from gateway.store.connection import open_store
from tests.fakes.server import free_port
from tests.services import RedisServer


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(connection, "START_SECONDS", 0)


async def refusal(url):
    with pytest.raises(Misconfigured, match=r"^MENSHEN_REDIS_URL: ") as raised:
        async with open_store(Settings(redis_url=url)):
            pass
    assert "\n" not in str(raised.value)
    return str(raised.value)


async def test_tls_is_spoken_and_the_certificate_is_checked(redis_program, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        own := tmp_path / "redis.pem"
    )
    tls = ["--tls-port", port, "--tls-cert-file", own, "--tls-key-file", own, "--tls-auth-clients", "no"]
    with RedisServer(redis_program, tmp_path, *tls):
        async with open_store(
            Settings(redis_url=f"rediss://127.0.0.1:{port}?ssl_ca_certs={trusted}")
        ) as store:
            assert await store.redis.get("menshen:format") == "1"
        assert "certificate verify failed" in await refusal(f"rediss://127.0.0.1:{port}")


async def test_a_wrong_address_password_or_option_is_named(redis_program, tmp_path):
    assert "connecting" in await refusal(f"redis://127.0.0.1:{free_port()}")
    with RedisServer(redis_program, tmp_path, "--requirepass", "right") as server:
        assert "hunter22" not in await refusal(f"redis://:hunter22@127.0.0.1:{server.port}")
        assert "sll" in await refusal(f"redis://:right@127.0.0.1:{server.port}?sll=true")


async def test_data_of_another_format_is_left_alone(redis, redis_server):
    await redis.set("menshen:format", 2)
    assert "format 2" in await refusal(redis_server.url)
    assert await redis.get("menshen:format") == "2"


async def test_a_command_can_be_cancelled_at_any_moment(store):
    async def echo_for_ever():
        while True:
            await store.redis.echo("abandoned")

    for moment in range(30):
        assert await store.redis.echo("mine") == "mine"
        task = asyncio.create_task(echo_for_ever())
        for _ in range(moment):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task], timeout=10)
        assert task.cancelled()
