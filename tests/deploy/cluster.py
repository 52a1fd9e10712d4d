"""A real kube-apiserver and etcd on loopback. No controller or kubelet runs, so no pod does."""

import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack, contextmanager

import aiohttp
import trustme

from tests.fakes.server import free_port, until


class Cluster:
    def __init__(self, folder):
        self.folder, self.kubeconfig = folder, folder / "kubeconfig"
        self._port, self._token, self._authority = free_port(), secrets.token_hex(16), trustme.CA()
        self._url = f"https://127.0.0.1:{self._port}"

    @contextmanager
    def running(self, programs):
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._write_credentials()
        commands = [
            f"etcd --data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store}"
            f" --listen-peer-urls={peer}",
            f"kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --secure-port={self._port}"
            " --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --authorization-mode=RBAC"
            " --tls-cert-file=server.pem --tls-private-key-file=server.key --token-auth-file=tokens.csv"
            " --service-account-key-file=server.key --service-account-signing-key-file=server.key"
            " --service-account-issuer=https://localhost --service-cluster-ip-range=10.0.0.0/24",
        ]
        with ExitStack() as stack, (log := self.folder / "log").open("w") as output:
            processes = []
            for program, *words in map(str.split, commands):
                # etcd 3.4 starts on Arm only when told to.
                env = {"ETCD_UNSUPPORTED_ARCH": "arm64"}
                process = subprocess.Popen(
                    [programs / program, *words], cwd=self.folder, env=env, stdout=output, stderr=output
                )
                processes.append(stack.enter_context(process))
                stack.callback(process.kill)

            async def ready():
                assert all(process.poll() is None for process in processes), log.read_text()[-2000:]
                try:
                    return (await self.request("GET", "/readyz"))[0] == 200
                except aiohttp.ClientConnectionError:
                    return False

            self.ready = lambda: until(ready, 120)
            yield self

    def _write_credentials(self):
        certificate = self._authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(self.folder / "server.pem")
        certificate.private_key_pem.write_to_path(self.folder / "server.key")
        self._authority.cert_pem.write_to_path(self.folder / "ca.pem")
        (self.folder / "tokens.csv").write_text(f"{self._token},admin,1,system:masters\n")
        config = {
            "clusters": [
                {"name": "test", "cluster": {"server": self._url, "certificate-authority": "ca.pem"}}
            ],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    async def request(self, method, path, body=None):
        """The status and the text of the answer. A misspelt field is refused."""
        self._authority.configure_trust(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        options = {
            "headers": {"Authorization": f"Bearer {self._token}"},
            "params": {"fieldValidation": "Strict"},
        }
        async with (
            aiohttp.ClientSession(self._url) as http,
            http.request(method, path, json=body, ssl=tls, **options) as response,
        ):
            return response.status, await response.text()

    async def create(self, path, body):
        status, text = await self.request("POST", path, body)
        assert status == 201, text

    async def items(self, path):
        status, text = await self.request("GET", path)
        assert status == 200, text
        return {item["metadata"]["name"]: item for item in json.loads(text)["items"]}
