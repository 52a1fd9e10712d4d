"""Runs rendered containers as processes, since the tests need no container engine.

A container gets its own command and variables, and nothing else. Only places are translated: each has a
loopback address of its own for 0.0.0.0 and for its host names, and a folder for each mount.
"""

import asyncio
import base64
import itertools
import json
import os
import re
import shutil
from functools import partial

import aiohttp

from tests.deploy.tools import ROOT
from tests.deployment import MENSHEN
from tests.fakes.server import until

IMAGE = dict(re.findall(r"(?m)^(ENTRYPOINT|CMD) (.*)", (ROOT / "Dockerfile").read_text()))
ENTRYPOINT, CMD = json.loads(IMAGE["ENTRYPOINT"]), json.loads(IMAGE["CMD"])
_addresses = (f"127.0.0.{number}" for number in itertools.count(2))


class Container:
    def __init__(self, on, programs, name):
        self._on, self.address = on, next(_addresses)
        self._path = os.pathsep.join(map(str, [MENSHEN.parent, programs, os.environ["PATH"]]))
        self.root = on.folder / name
        self.root.mkdir()
        self.log = self.root / "log"

    def configure(self, command, env, mounts, hosts):
        def translate(text):
            for mount in mounts:
                text = re.sub(f"^{mount}(?=/|$)", str(self.folder(mount)), text)
            for host, container in hosts.items():
                text = text.replace(f"@{host}:", f"@{container.address}:")
            return self.address if text == "0.0.0.0" else text

        self._command = list(map(translate, command))
        self.env = {name: translate(value) for name, value in env.items()}

    def folder(self, mount):
        (folder := self.root / mount.lstrip("/")).mkdir(parents=True, exist_ok=True)
        return folder

    async def start(self):
        self.process = await self._spawn(self._command)

    async def succeeds(self, command):
        words = [word.replace("127.0.0.1", self.address) for word in command]
        return await (await self._spawn(words)).wait() == 0

    async def wait_for(self, check):
        async def passes():
            assert self.process.returncode is None, self.log.read_text()
            await asyncio.sleep(0.1)
            return await check()

        await until(passes, 90)

    async def _spawn(self, command):
        program, env = shutil.which(command[0], path=self._path), self.env | {"PATH": self._path}
        with self.log.open("a") as log:
            return await self._on.spawn(
                *command[1:], program=program, env=env, cwd=self.root, stdout=log, stderr=log
            )


class Pod(Container):
    """Does a kubelet's part for a pod template."""

    def __init__(self, on, programs, name, template):
        super().__init__(on, programs, name)
        self._volumes = template["spec"].get("volumes", [])
        [self._spec] = template["spec"]["containers"]
        self._ports = {port["name"]: port["containerPort"] for port in self._spec["ports"]}

    def url_of(self, port):
        return f"http://{self.address}:{self._ports[port]}"

    def prepare(self, secrets, config_maps, hosts):
        env = {}

        def expand(text):
            return re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", text)

        for source in self._spec.get("envFrom", []):
            env |= secrets[source["secretRef"]["name"]]
        for entry in self._spec["env"]:
            key = entry.get("valueFrom", {}).get("secretKeyRef")
            env[entry["name"]] = secrets[key["name"]][key["key"]] if key else expand(entry["value"])
        mounts = {mount["name"]: mount["mountPath"] for mount in self._spec["volumeMounts"]}
        for volume in self._volumes:
            files = config_maps[volume["configMap"]["name"]]["data"] if "configMap" in volume else {}
            for name, text in files.items():
                (self.folder(mounts[volume["name"]]) / name).write_text(text)
        command = map(expand, self._spec.get("command", ENTRYPOINT) + self._spec["args"])
        # The tests' own folders may be under /tmp.
        self.configure(command, env, set(mounts.values()) - {"/tmp"}, hosts)

    async def passes(self, kind):
        """Whether a probe succeeds. As in Kubernetes, one that is absent does."""
        try:
            match self._spec.get(f"{kind}Probe"):
                case {"httpGet": {"port": port, "path": path}}:
                    async with self._on.http.get(self.url_of(port) + path) as response:
                        return response.status == 200
                case {"tcpSocket": {"port": port}}:
                    _, writer = await asyncio.open_connection(self.address, self._ports[port])
                    writer.close()
                case {"exec": {"command": command}}:
                    return await self.succeeds(command)
        except (OSError, aiohttp.ClientError):
            return False
        return True

    async def come_up(self):
        await self.start()
        for kind in ("startup", "readiness", "liveness"):
            await self.wait_for(partial(self.passes, kind))


def secret_values(manifests):
    return {
        name: {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
        for name, secret in manifests.of("Secret").items()
    }
