"""Statuses and actions under short horizons, load disturbances, sensor faults and ramps."""

import numpy as np
import pytest

from support.specs import make_linear_spec

CART_A, CART_B = [[1, 0.1], [0, 1]], [[0.005], [0.1]]


def make_oven_spec(name, session=None, **environment):
    return {"environment": {"name": name, "states": ["temperature"], "actions": ["heat"],
                            "action_min": [0], "action_max": [100], "action_max_change": [10],
                            "model": {"A": [[0.98]], "B": [[0.08]], "constant": [0.4]},
                            **environment},
            "ideal": {"state": {"mean": [180], "std": [1]}, "action": {"std": [10]}},
            "session": {"action": "mean", "scratch": True, **(session or {})}}


def simulate_oven(client, spec, read_sensor, load=lambda step: 0, power=lambda step: 1,
                  step_count=400):
    temperature, decisions = 180, []
    with client.session(spec) as session:
        for step in range(step_count):
            decisions.append(session.step([read_sensor(step, temperature)]))
            heat = power(step) * decisions[-1].action[0]
            temperature = 0.98 * temperature + 0.08 * heat + 0.4 + load(step)
    return decisions


def get_statuses(decisions):
    return {decision.status for decision in decisions}


@pytest.mark.parametrize("pole, delay, horizon, status", [
    (1.5, 0, 2, "unstable"), (1.5, 0, 30, "ok"), (1, 5, 3, "unstable"),
    (0.9, 5, 3, "short_horizon"), (0.9, 5, 6, "ok")])
def test_short_horizon_is_reported(client, name, pole, delay, horizon, status):
    spec = make_linear_spec(name, [[pole]], [[0.1]], delay=delay)
    design = client.design(spec, horizon=horizon)
    with client.session(spec, horizon=horizon) as session:
        decision = session.step([1])
    assert design.status == decision.status == status
    closed_loop_pole = pole if delay else pole - 0.1 * design.gain[0, 0]
    assert np.hypot(*design.poles.T).max() == pytest.approx(closed_loop_pole,
                                                            abs=0.05 if delay else 1e-9)
    assert ("does not stabilize" in decision.note) == (status == "unstable")


def test_missing_disturbance_is_held_and_stored_as_missing(client, name):
    spec = make_linear_spec(name, [[0.5]], [[1]], E=[[2]])
    spec["environment"].update(disturbances=["ambient"], safe_action=[0])
    with client.session(spec, scratch=False) as session:
        known = session.step([1], disturbances=[3])
        held = [session.step([1], disturbances=[None]) for _ in range(30)]
        assert session.step([1], disturbances=[3]).status == "ok"
    assert get_statuses(held) == {"sensor_fault"} and "'ambient' is missing" in held[-1].note
    assert {decision.action[0] for decision in held} == {known.action[0]}
    stored = client.history.export(name).disturbances.ravel()
    np.testing.assert_array_equal(stored, [3] + 30 * [np.nan] + [3])


def test_learning_pauses_while_a_disturbance_is_missing(client, name):
    spec = make_linear_spec(name, [[0.5]], [[1]])
    spec["environment"].update(disturbances=["ambient"], model=None)
    draw_noise = np.random.default_rng(0).normal
    with client.session(spec, scratch=False, action="sample", lags=1) as session:
        state = 0
        for load in draw_noise(size=200):
            before = session.step([state], disturbances=[load])
            state = 0.5 * state + before.action[0] + load + 0.1 * draw_noise()
        session.flush()
        model = client.history.identify(name).to_dict()
        after = [session.step([10 * draw_noise()], disturbances=[None]) for _ in range(50)][-1]
    np.testing.assert_array_equal(after.gain, before.gain)
    assert client.history.identify(name).to_dict() == model


@pytest.mark.parametrize("offset_free", [True, False])
@pytest.mark.parametrize("digits", [0, 1, 9])
def test_load_step_raises_no_alarm(client, name, digits, offset_free):
    decisions = simulate_oven(client, make_oven_spec(name, {"offset_free": offset_free}),
                              lambda step, value: round(value, digits),
                              load=lambda step: -(step > 100))
    assert get_statuses(decisions) == {"ok"}


def test_overload_is_reported_as_unreachable_and_saturates_the_action(client, name):
    decisions = simulate_oven(client, make_oven_spec(name), lambda step, value: round(value, 1),
                              load=lambda step: -5.5 * (step > 100))
    assert get_statuses(decisions) == {"ok", "unreachable"}
    assert {decision.action[0] for decision in decisions[120:]} == {100}


@pytest.mark.parametrize("fault_step, cooling", [(0, 0), (60, 0), (60, 0.9)])
def test_unexpected_status_lasts_while_a_thermocouple_is_detached(client, name, fault_step,
                                                                  cooling):
    draw_noise = np.random.default_rng(0).normal

    def read_sensor(step, value):
        is_detached = fault_step <= step < 350
        measured = 25 + 155 * cooling ** (step - fault_step + 1) if is_detached else value
        return measured + 0.1 * draw_noise()

    decisions = simulate_oven(client, make_oven_spec(name), read_sensor)
    assert get_statuses(decisions[fault_step + 30:350]) == {"unexpected"}
    assert decisions[349].note.startswith("'temperature' does not respond")
    assert "unexpected" not in get_statuses(decisions[:fault_step] + decisions[350:])


def test_unexpected_status_lasts_while_the_heater_has_failed(client, name):
    decisions = simulate_oven(client, make_oven_spec(name), lambda step, value: round(value, 1),
                              power=lambda step: step < 100)
    assert get_statuses(decisions[130:]) == {"unexpected"}


def test_previewed_ramp_is_not_reported_as_unreachable(client, name):
    state = np.zeros(2)
    with client.session(make_linear_spec(name, CART_A, CART_B, U=[0.1])) as session:
        for step in range(150):
            decision = session.step(state, preview=[[0.1 * (step + j), 1] for j in range(1, 60)])
            state = np.dot(CART_A, state) + np.dot(CART_B, decision.action)
            assert decision.status == "ok"
        assert state == pytest.approx([15, 1], abs=0.01)
        assert session.step(state, preview=[[15, 1]] * 5).status == "unreachable"


@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize("period", [2, 8])
def test_offset_is_removed_with_an_intermittent_sensor(client, name, period, filtered):
    A, B = [[0.9, 0.1], [0, 0.8]], [[0], [0.2]]
    noise_model = {"noise": {"std": [0.1, 0.1]}, "measurement_noise": {"std": [0.1, 0.1]}}
    spec = make_linear_spec(name, A, B, W=[10, 0], **(noise_model if filtered else {}))
    spec["ideal"]["state"]["mean"] = [5, 0]
    with client.session(spec) as session:
        state = np.zeros(2)
        for step in range(300 * period):
            decision = session.step([None if step % period else state[0], state[1]])
            state = np.dot(A, state) + np.dot(B, decision.action) + [0.2, -0.1]
    assert state[0] == pytest.approx(5, abs=0.01)
