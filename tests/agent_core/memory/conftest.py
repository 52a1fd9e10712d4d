import pytest

from tests.agent_core.memory.world import World


@pytest.fixture
def world(redis):
    return World(redis)
