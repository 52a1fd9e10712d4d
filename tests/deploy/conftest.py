import pytest

from tests.deploy.tools import Helm, install_programs
from tests.e2e.conftest import on  # noqa: F401 - a fixture


@pytest.fixture(scope="session")
def programs():
    return install_programs()


@pytest.fixture
def helm(programs, tmp_path):
    return Helm(programs, tmp_path)
