"""Designs on a known model: ill-conditioned Riccati equations, setpoints, limits and filters."""

import contextlib
import json

import numpy as np
import pytest
from scipy import linalg

import fpd
from support.paths import REPOSITORY_ROOT
from support.plants import constrained
from support.specs import (HELICOPTER_A, HELICOPTER_B, make_helicopter_spec, make_linear_spec,
                           make_scalar_spec)


def run_closed_loop(session, A, B, state, step_count, load=0):
    """Returns the last state, and the decisions."""
    decisions = []
    for _ in range(step_count):
        decisions.append(session.step(state))
        state = np.dot(A, state) + np.dot(B, decisions[-1].action) + load
    return state, decisions


def test_design_matches_every_reference_riccati_case(client, name, shared_directory):
    for index, case in enumerate(json.loads((shared_directory / "riccati_cases.json").read_text())):
        spec = make_linear_spec(f"{name}-{index}", case["A"], case["B"], case["state_precision"],
                                case["action_precision"])
        if "refuse" in case:
            expected_error = case["refuse"].replace("stabilising", "stabilising Riccati")
            with pytest.raises(fpd.InvalidArgument, match=expected_error):
                client.design(spec)
        else:
            error = np.linalg.norm(client.design(spec).gain - case["gain"])
            assert error <= 1e-6 * max(1, np.linalg.norm(case["gain"])), case["name"]


@pytest.mark.parametrize("A, B, W, gain", [
    ([[0, 1], [0, 0]], [[0], [1]], None, [0, 0]),
    ([[2]], [[1]], [0], [1.5]),
    ([[0.5, 1], [0, 0]], [[0], [1]], None, [0.0930703, 0.1861407]),
    ([[1]], [[0.001]], None, [0.9995001]),
    ([[0, 0], [0, 0]], [[0], [1]], [[2000, 300.00000000000006], [300, 1000]], [0, 0]),
])
def test_singular_or_ill_conditioned_plant_gets_the_expected_gain(client, name, A, B, W, gain):
    np.testing.assert_allclose(
        client.design(make_linear_spec(name, A, B, W)).gain, [gain], atol=1e-7)


@pytest.mark.parametrize("W, expected_error", [
    ([[2, 1], [0, 1]], "ideal.state.precision.* not symmetric"),
    ([-0.1, 1], "ideal.state.precision.* not positive semidefinite"),
    ([0, 1], r"no stabilising Riccati solution: eigenvalue 1 \(dominant state 'x0'\)"),
])
def test_ill_posed_ideal_is_rejected_with_its_cause(client, name, W, expected_error):
    with pytest.raises(fpd.InvalidArgument, match=expected_error):
        client.design(make_linear_spec(name, np.diag([1, 0]), np.eye(2), W))


def test_continuous_model_is_discretized(client, name):
    spec = make_linear_spec(name, [[0]], [[1]], continuous=True)
    spec["environment"]["sample_time"] = 0.1
    assert client.design(spec).gain.item() == pytest.approx(0.9512492, abs=1e-7)


def test_delay_augments_the_state_with_pending_actions(client, name):
    with client.session(make_linear_spec(name, [[1]], [[1]], [100], delay=2)) as session:
        first, second, third = (session.step([1]) for _ in range(3))
    np.testing.assert_allclose(third.gain, [[0.990195] * 3], atol=1e-6)
    np.testing.assert_array_equal(third.rule_state, [1, second.action[0], first.action[0]])


@pytest.mark.parametrize("gain, load", [(1, 0), (1, -2), (0.6, 0)])
def test_setpoint_is_reached_despite_model_mismatch(client, name, gain, load):
    spec = make_linear_spec(name, [[0.5]], [[1]])
    spec["ideal"]["state"]["mean"] = [10]
    with client.session(spec) as session:
        state, decisions = run_closed_loop(session, [[0.5]], [[gain]], [0], 150, load)
    assert state.item() == pytest.approx(10, abs=1e-3)
    assert decisions[-1].status == "ok"


def test_unreachable_setpoint_is_reported_until_it_changes(client, name):
    spec = make_linear_spec(name, [[0.5]], [[1]])
    spec["environment"].update(action_min=[0], action_max=[4])
    with client.session(spec) as session:
        unreachable = session.step([8], setpoint=[10])
        reachable = session.step([8], setpoint=[6])
    assert (unreachable.status, reachable.status) == ("unreachable", "ok")
    assert unreachable.action.item() == pytest.approx(4)


def test_preview_reduces_ramp_tracking_error(client, name):
    ramp = np.clip(np.arange(200.0) - 30, 0, 80)[:, None] / 4

    def compute_error(preview_steps):
        state, errors = np.zeros(1), []
        with client.session(make_linear_spec(name, [[0.9]], [[0.1]], [10])) as session:
            for t in range(140):
                preview = ramp[t + 1:t + 1 + preview_steps] if preview_steps else None
                action = session.step(state, setpoint=ramp[t], preview=preview).action
                state = 0.9 * state + 0.1 * action
                errors.append(state - ramp[t + 1])
        return np.linalg.norm(errors)

    assert compute_error(40) < compute_error(0) / 3


def test_ideal_with_feedback_matches_lqr_with_a_cross_term(client, name):
    A, B, W, U = HELICOPTER_A, HELICOPTER_B, np.diag([1, 0, 1, 0]), np.eye(2)
    F, K = 0.9 * np.eye(4), -np.array([[0.5, 0.1, 0, 0], [0, 0, 0.5, 0.02]])
    spec = make_helicopter_spec(name)
    spec["ideal"]["state"]["feedback"] = F
    spec["ideal"]["action"]["feedback"] = K
    cross, action_weight = (A - F).T @ W @ B - K.T @ U, U + B.T @ W @ B
    P = linalg.solve_discrete_are(A, B, (A - F).T @ W @ (A - F) + K.T @ U @ K, action_weight,
                                  s=cross)
    gain = np.linalg.solve(action_weight + B.T @ P @ B, B.T @ P @ A + cross.T)
    np.testing.assert_allclose(client.design(spec).gain, gain, atol=1e-9)


def test_kalman_filter_stabilizes_a_plant_with_unmeasured_velocity(client, name):
    A, B = np.array([[1.02, 0.1], [0.4, 1.02]]), np.array([[0.005], [0.1]])
    spec = make_linear_spec(name, A, B, [100], C=[[1, 0]], noise={"std": [0.001, 0.01]},
                            measurement_noise={"std": [0.01]})
    rng = np.random.default_rng(0)
    state, errors = np.array([0.3, -0.2]), []
    with client.session(spec) as session:
        for t in range(200):
            decision = session.step([None if t % 10 == 9 else state[0] + 0.01 * rng.normal()])
            errors.append(decision.rule_state - state)
            state = A @ state + B @ decision.action + [0.001, 0.01] * rng.normal(size=2)
    assert (np.std(errors[20:], axis=0) < [0.01, 0.04]).all()
    assert abs(state[0]) < 0.1


@pytest.mark.parametrize("plant, limits", [
    ("helicopter", {}), ("helicopter", {"max_change": 0.004}),
    ("double_integrator", {}), ("double_integrator", {"max_change": 0.1}),
    ("quadrotor", {}), ("quadrotor", {"max_change": 0.02}),
])
def test_binding_limits_give_near_optimal_cost(client, name, request, plant, limits):
    arguments = [request.getfixturevalue("shared_directory")] if plant == "quadrotor" else []
    problem = getattr(constrained, f"make_{plant}_problem")(*arguments, **limits)
    ones = np.ones(len(problem.U))
    spec = make_linear_spec(name, problem.A, problem.B, problem.W, problem.U)
    spec["environment"].update(action_min=-problem.max_action * ones,
                               action_max=problem.max_action * ones)
    if limits:
        spec["environment"]["action_max_change"] = problem.max_change * ones
    with client.session(spec) as session:
        session.step(0 * problem.initial_state)  # Leaves the actuators at zero.
        _, decisions = run_closed_loop(session, problem.A, problem.B, problem.initial_state,
                                       problem.step_count)
    actions = np.array([decision.action for decision in decisions])

    optimal_actions = problem.compute_optimal_actions()
    assert problem.is_feasible(actions) and problem.is_feasible(optimal_actions, tolerance=1e-6)
    assert abs(optimal_actions).max() == pytest.approx(problem.max_action, rel=1e-4)
    ratio = problem.compute_cost(actions) / problem.compute_cost(optimal_actions)
    print(f"cost over the optimum: {ratio:.6f}")
    assert 0.9999 < ratio <= 1.02


def test_documented_furnace_reaches_its_setpoint_with_a_weaker_heater(client, tmp_path):
    path = tmp_path / "oven.yaml"
    manual = (REPOSITORY_ROOT / "docs/guides/models.md").read_text()
    path.write_text(manual.split("```yaml")[1].split("```")[0])
    rates = np.zeros((4, 4))
    rates[:2] = [[-0.05, 0.05, 0.03, 0], [0.02, -0.025, 0, 0.005]]
    plant = linalg.expm(rates)[:2]
    rng = np.random.default_rng(0)
    state, pending, air = np.array([20.0, 20]), [0, 0, 0], []
    with client.session(path, scratch=True) as session:
        for _ in range(1200):
            decision = session.step([state[1] + 0.2 * rng.normal()], disturbances=[20])
            pending.append(decision.action.item())
            state = plant @ [*state, pending.pop(0), 20]
            air.append(state[1])
    assert max(air) < 183
    assert np.mean(air[-300:]) == pytest.approx(180, abs=0.1)
    assert decision.status == "ok"


def test_design_cache_distinguishes_similar_sessions(client, name):
    def make_variant(a=0.9, weight=1, **session):
        ideal = {"state": {"precision": [weight]}, "action": {"precision": [1]}}
        return {**make_scalar_spec(name, a, ideal), "session": session}

    specs = [make_variant(), make_variant(horizon=1), make_variant(horizon=2),
             make_variant(weight=2), make_variant(a=0.8), make_variant()]
    with contextlib.ExitStack() as sessions:
        gains = [sessions.enter_context(client.session(s)).step([1]).gain.item() for s in specs]
    assert len(set(gains)) == 5 and gains[0] == gains[-1]
