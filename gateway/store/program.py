"""Finds a Redis server to run: one on PATH, or else conda-forge's build of Valkey."""

import shutil
from pathlib import Path

import structlog

from adapters.errors import Misconfigured

log = structlog.get_logger()

VALKEY = "9.1"


async def server_program(folder: Path, channel: str = "conda-forge") -> Path:
    """The server's path. A download goes under `folder`, once."""
    if found := shutil.which("redis-server") or shutil.which("valkey-server"):
        return Path(found)
    prefix = folder / f"valkey-{VALKEY}"
    if not is_installed(prefix):
        log.warning(f"No Redis server is on PATH, so fetching Valkey {VALKEY} (50 MB)", into=str(prefix))
        try:
            await install_packages(prefix, [f"valkey-server {VALKEY}.*"], channel)
        except Exception as error:  # The installer's errors share no base class.
            raise Misconfigured(
                f"Valkey could not be fetched ({' '.join(str(error).split())[:200]}). Install redis-server "
                "with your package manager, or set MENSHEN_REDIS_URL, or name a mirror in "
                "MENSHEN_CONDA_CHANNEL."
            ) from None
    return prefix / "bin" / "valkey-server"


def is_installed(prefix: Path) -> bool:
    return (prefix / "complete").exists()


async def install_packages(prefix: Path, specs: list[str], channel: str = "conda-forge") -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    cache = prefix.with_name("downloads")
    try:
        records = await solve(
            [channel], specs, gateway=Gateway(cache_dir=cache), virtual_packages=VirtualPackage.detect()
        )
        await install(records, target_prefix=prefix, cache_dir=cache, show_progress=False)
        (prefix / "complete").touch()
    finally:
        shutil.rmtree(cache, ignore_errors=True)
