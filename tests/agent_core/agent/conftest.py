"""A real repository, and agents that talk to a fake model about it."""

import pytest

from agent_core.code import Codebase
from agent_core.factory import AgentFactory
from agent_core.memory import Memory
from tests.fakes.model import FakeModel
from tests.fakes.model_clients import models_of
from tests.services import GitRepo

FILES = {
    "billing/invoice.py": "def total(cents):\n    return round(cents / 100, 2)\n",
    "shop/cart.py": "ITEMS = []\n",
    "pricing.py": "MARGIN = 'forty percent'\n",
}


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return GitRepo(tmp_path_factory.mktemp("repos") / "shop", FILES)


@pytest.fixture
async def codebase(shop):
    async with Codebase([str(shop.path)], shop.path.parent / "cache") as codebase:
        yield codebase


@pytest.fixture
async def fake(request):
    async with FakeModel(getattr(request, "param", "openai-chat:fake")) as fake:
        yield fake


@pytest.fixture
async def models(fake):
    async with models_of(fake) as models:
        yield models


@pytest.fixture
def memory(redis):
    return Memory(redis, "test:")


@pytest.fixture
def agent(models, codebase):
    """Makes a runtime. `parts` go to the factory, and the other keywords are overrides."""

    def make(preset="chat", *, parts=None, **overrides):
        return AgentFactory(models, codebase, **parts or {}).create_runtime(preset, overrides)

    return make
