"""The package, installed outside the checkout, from a wheel and from a git URL."""

import asyncio
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.deployment import Chat
from tests.fakes.model import Call
from tests.services import GitRepo


def run(*words, **options):
    return subprocess.run(
        list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def install(root, folder, form):
    """Into a new environment that borrows the dependencies, so that no test downloads them."""
    source = GitRepo(folder / "source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=root).splitlines():
        if (root / name).exists():
            (source.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, source.path / name)
    source.commit({})
    target = f"git+{source.path.as_uri()}"
    if form == "wheel":
        run("uv", "build", "--quiet", "--out-dir", folder / "dist", cwd=source.path)
        [target] = (folder / "dist").glob("*.whl")
    run("uv", "venv", "--quiet", "--python", sys.executable, venv := folder / "venv", cwd=folder)
    run("uv", "pip", "install", "--quiet", "--no-deps", "--python", venv, target, cwd=folder)
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source.path)
    assert run(venv / "bin/python", "-c", "import gateway; print(gateway.__file__)", cwd=folder).startswith(
        str(venv)
    )
    return venv / "bin/menshen"


@pytest.mark.heavy
@pytest.mark.parametrize("form", ["wheel", "git"])
async def test_an_installed_package_asks_and_serves(on, pytestconfig, form):
    program = await asyncio.to_thread(install, pytestconfig.rootpath, on.folder, form)
    asked = await on.cli("ask", "hello", program=program, MENSHEN_REDIS_URL="")
    assert (asked.code, asked.out) == (0, "OK\n") and "You are Menshen" in str(on.model.requests)
    server = await on.serve_process(on.slack, program=program)
    await Chat(on, on.slack, server).ask(
        "ann", steps=[Call("get_file_summary", {"path": "billing/invoice.py"})]
    )
    assert "round_half_even" in str(on.model.requests[-1])
    assert (
        (await on.api(server, "GET", "/api/v1/openapi.json"))[0]
        == (await on.http.get(server.url)).status
        == 200
    )
    server.terminate()
    assert await server.wait() == 0
