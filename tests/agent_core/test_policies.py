import pytest

from agent_core.policies import BudgetPolicy, Policy, PolicyEngine, Progress, SafetyPolicy
from tests.agent_core.support import message


@pytest.mark.parametrize(
    ("policy", "allowed"),
    [
        (SafetyPolicy(), False),
        (SafetyPolicy(allowed_senders=frozenset()), False),
        (SafetyPolicy(allowed_senders={"slack:UANNA", "slack:uann", "*"}), False),
        (SafetyPolicy(allowed_senders={"slack:UANN": "any container"}), True),
    ],
)
def test_only_a_listed_sender_is_admitted(policy, allowed):
    verdict = policy.validate_before(message("hello"))
    assert verdict.allowed is bool(verdict) is allowed
    assert bool(verdict.reason) is not allowed


@pytest.mark.parametrize("settings", [{"allowed_senders": "slack:UANNA"}, {"file_scope": "src"}])
def test_a_string_is_not_taken_for_a_collection(settings):
    with pytest.raises(ValueError, match="not one string"):
        SafetyPolicy(**settings)


@pytest.mark.parametrize(
    "settings", [{"max_iterations": 0}, {"max_tokens": -1}, {"timeout": float("nan")}, {"temperature": 3}]
)
def test_a_budget_that_makes_no_sense_names_its_setting(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        BudgetPolicy(**settings)


@pytest.mark.parametrize(
    ("progress", "allowed"),
    [
        (Progress(7, 4095, 89), True),
        (Progress(8, 0, 0), False),
        (Progress(0, 4096, 0), False),
        (Progress(0, 0, 90), False),
    ],
)
def test_a_budget_ends_with_its_rounds_its_tokens_or_three_quarters_of_its_time(progress, allowed):
    assert PolicyEngine([]).validate_during(progress).allowed is allowed


def test_of_two_budgets_the_tighter_limits_hold():
    budgets = [BudgetPolicy(max_tokens=10, timeout=99), BudgetPolicy(max_tokens=20, timeout=5)]
    config = PolicyEngine(budgets).config
    assert (config.max_tokens, config.timeout) == (10, 5)


def test_the_engine_stops_at_the_first_refusal():
    class Unreached(Policy):
        def validate_before(self, message):
            raise AssertionError

    assert "allowlist" in PolicyEngine([SafetyPolicy(), Unreached()]).validate_before(message("hello")).reason


def test_a_stages_budget_replaces_the_budget_and_no_other_policy():
    engine = PolicyEngine([BudgetPolicy(), SafetyPolicy()]).with_budget(BudgetPolicy(max_iterations=24))
    assert engine.validate_during(Progress(20, 0, 0))
    assert not engine.validate_before(message("hello"))
