"""A benchmark's command line, its figures and its verdict."""

import asyncio
import functools
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path

import psutil
import typer
from rich import box
from rich.console import Console
from rich.table import Table

from gateway.store.program import server_program

Goals = dict[str, bool]
"""Each goal in words, and whether it was met."""


class Failed(Exception):
    """The gateway did not do the work, so no figure counts."""


def run(benchmark: Callable[..., Coroutine[None, None, Goals]]) -> None:
    """Take the benchmark's parameters as options. Exit with 1 if it fails or misses a goal."""

    @functools.wraps(benchmark)
    def command(**options: object) -> None:
        print(_machine())
        print("Options:", ", ".join(f"{name} {value}" for name, value in options.items()), flush=True)
        try:
            goals = asyncio.run(benchmark(**options))
        except* Failed as failures:
            raise SystemExit(f"FAILED: {failures.exceptions[0]}") from None
        for goal, met in goals.items():
            print("met:" if met else "MISSED:", goal)
        raise SystemExit(0 if all(goals.values()) else 1)

    typer.run(command)


def show(columns: Mapping[str, Mapping[str, str]]) -> None:
    """A Markdown table, with a column of figures for each run."""
    table = Table("Figure", *columns, box=box.MARKDOWN)
    for figure in next(iter(columns.values())):
        table.add_row(figure, *(column[figure] for column in columns.values()))
    Console(width=200).print(table)


def _machine() -> str:
    cpus = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpus.read_text()) if cpus.exists() else None
    folder = Path(tempfile.gettempdir()).resolve()
    disks = (disk for disk in psutil.disk_partitions(all=True) if folder.is_relative_to(disk.mountpoint))
    return (
        f"Machine: {named[1] if named else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, load {os.getloadavg()[0]:.1f} at the start, "
        f"Redis's files on {max(disks, key=lambda disk: len(disk.mountpoint)).fstype}\n"
        f"Software: {platform.system()} {platform.release()}, Python {platform.python_version()}, "
        f"{_redis_version()}"
    )


def _redis_version() -> str:
    program = asyncio.run(redis_program())
    return subprocess.check_output([program, "--version"], text=True).partition(" sha=")[0]


async def redis_program() -> Path:
    """The server that the tests use."""
    return await server_program(Path(__file__).parents[2] / ".tools")
