"""Kárný's example: the `exact` rule, and the excess cost of his `approximate` learner."""

import numpy as np
import pytest
from scipy import linalg

from support.plants.karny import (A, B, OPTIMAL_COST, OPTIMAL_GAIN, OPTIMAL_VARIANCE, R,
                                  compute_rule_cost)


def make_spec(name, **session):
    return {"environment": {"name": name, "states": ["x1", "x2", "x3"], "actions": ["a"],
                            "model": {"A": A, "B": B, "noise": {"covariance": R}}},
            "ideal": {"state": {"covariance": R}, "action": {"covariance": [10]}},
            "session": {"scratch": True, **session}}


def compute_excess_cost(decision):
    cost = compute_rule_cost(decision)
    assert np.isfinite(cost), "the rule does not stabilize the plant"
    return cost / OPTIMAL_COST - 1


def step_plants(states, actions, rng):
    return states @ A.T + actions @ B.T + rng.normal(size=states.shape) @ linalg.cholesky(R)


def test_exact_computes_and_samples_the_published_rule(client, name):
    design = client.design(make_spec(name))
    np.testing.assert_allclose(design.gain, OPTIMAL_GAIN, atol=5e-5)
    assert design.covariance.item() == pytest.approx(OPTIMAL_VARIANCE, abs=5e-5)
    assert design.cost == pytest.approx(OPTIMAL_COST, abs=5e-5)

    state = np.array([1, -2, 0.5])
    with client.session(make_spec(name, seed=1)) as session:
        decisions = session.step_many(np.tile(state, (4000, 1)))
    assert {decision.status for decision in decisions} == {"ok"}
    assert decisions.action.mean() == pytest.approx(-(OPTIMAL_GAIN @ state).item(), abs=0.015)
    assert decisions.action.var() == pytest.approx(OPTIMAL_VARIANCE, rel=0.07)


@pytest.mark.parametrize("policy, max_excess", [("own", 0.035), ("optimal", 0.025), ("zero", 0.16)])
def test_approximate_matches_the_published_excess_cost(client, name, policy, max_excess):
    rng = np.random.default_rng(0)
    states = np.zeros((60, 3))
    specs = [make_spec(name, strategy="approximate", seed=seed) for seed in range(60)]
    with client.batch(specs) as batch:
        decisions = batch.step(states)
        for _ in range(100):
            optimal = -states @ OPTIMAL_GAIN.T + OPTIMAL_VARIANCE ** 0.5 * rng.normal(size=(60, 1))
            actions = {"own": decisions.action, "optimal": optimal, "zero": 0 * optimal}[policy]
            states = step_plants(states, actions, rng)
            decisions = batch.step(states, applied=actions)
    median = np.median([compute_excess_cost(decision) for decision in decisions])
    print(f"median excess under the {policy} rule: {median:.2%}")
    assert 0 < median <= max_excess


@pytest.mark.parametrize("step_count", [1000, pytest.param(50_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("forgetting", [1, 0.98])
def test_approximate_stays_stable(client, name, step_count, forgetting):
    rng = np.random.default_rng(0)
    state = np.zeros(3)
    spec = make_spec(name, strategy="approximate", seed=1, forgetting=forgetting)
    with client.session(spec) as session:
        for _ in range(step_count):
            decision = session.step(state)
            state = step_plants(state, decision.action, rng)
            assert abs(state).max() < 20
    print(f"excess after {step_count} steps: {compute_excess_cost(decision):.2%}")
    assert compute_excess_cost(decision) < 0.06
