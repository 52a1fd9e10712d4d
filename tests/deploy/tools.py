"""The programs that these tests run, from conda-forge, and the ways to call them."""

import json
import subprocess
from pathlib import Path

import yaml

from gateway.store.program import VALKEY
from tests.services import installed

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"
EVERYTHING = yaml.safe_load(Path(__file__).with_name("everything.yaml").read_text())
PACKAGES = [
    "kubernetes-helm 4.2.0.*",
    "kubernetes-server 1.34.3.*",
    "etcd 3.4.16.*",
    "docker-compose 5.5.1.*",
    "tini 0.19.0.*",
    f"valkey-server {VALKEY}.*",
]


def install_programs():
    return installed(PACKAGES, ROOT / ".tools")


class Refused(Exception):
    pass


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    if done.returncode:
        raise Refused(done.stderr + done.stdout)
    return done.stdout


class Manifests(list):
    @classmethod
    def parse(cls, text):
        return cls(filter(None, yaml.safe_load_all(text)))

    def of(self, kind):
        return {item["metadata"]["name"]: item for item in self if item["kind"] == kind}

    def pods(self):
        """Each workload's pod template, by the workload's name."""
        workloads = self.of("StatefulSet") | self.of("Deployment")
        return {name: workload["spec"]["template"] for name, workload in workloads.items()}

    def selected(self, labels):
        return {name for name, pod in self.pods().items() if has_labels(pod, labels)}


def has_labels(item, labels):
    return labels.items() <= item["metadata"]["labels"].items()


class Helm:
    """Has a home of its own, so it knows no cluster but the one that it is given."""

    def __init__(self, programs, home, **variables):
        self._program, self._env = programs / "helm", {"HOME": str(home)} | variables

    def __call__(self, *words, values=None):
        given = () if values is None else ("--values", "-")
        return call(self._program, *words, *given, input=json.dumps(values), env=self._env)

    def render(self, values=None, release="menshen"):
        return Manifests.parse(self("template", release, CHART, values=values))
