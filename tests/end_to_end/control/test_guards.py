"""Sensor faults, safe actions, manual mode and bumpless transfer, on the nonlinear heater."""

import math

import numpy as np
import pytest

import fpd
from support.plants import heater
from support.specs import make_scalar_spec

SETPOINT = np.array([45.0, 35.0])
FAULTS = {"out of range": lambda last: -40.0, "zero": lambda last: 0.0, "frozen": lambda last: last,
          "missing": lambda last: None}


def create_heater(client, name, **environment):
    """Stores an environment with a step test as its history, and returns the spec."""
    spec = {"environment": {"name": name, **heater.ENVIRONMENT, "state_min": [5, 5],
                            "state_max": [150, 150], "safe_action": [0, 0], **environment},
            "ideal": {"state": {"mean": SETPOINT, "std": [0.5, 0.5]}, "action": {"std": [10, 10]}},
            "session": {"action": "mean", "seed": 0, "durability": "deferred"}}
    client.apply(spec)
    client.history.add(name, *heater.generate_step_test())
    return spec


class HeaterLoop:
    """A heater in closed loop with a session. The run methods return the decisions."""

    def __init__(self, session, **options):
        self.session, self.plant = session, heater.Heater(seed=7, **options)
        self.measurement, self.last_sent = self.plant.read(), None
        self.max_overshoot, self.errors = -math.inf, []

    def run_auto(self, seconds, sensor=None):
        value_before_fault, decisions = self.last_sent, []
        for _ in range(seconds):
            self.last_sent = sensor(value_before_fault) if sensor else self.measurement[0]
            decisions.append(self.session.step([self.last_sent, self.measurement[1]]))
            self.apply_heat(decisions[-1].action)
        return decisions

    def run_manual(self, seconds, heat):
        decisions = []
        for _ in range(seconds):
            self.apply_heat(heat)
            decisions.append(self.session.step(self.measurement, heat, mode="manual"))
        self.apply_heat(heat)
        return decisions

    def apply_heat(self, heat):
        assert 0 <= min(heat) and max(heat) <= 100
        self.measurement = self.plant.step(heat)
        error = self.plant.temperatures - SETPOINT
        self.max_overshoot = max(self.max_overshoot, *error)
        self.errors.append(max(abs(error)))


@pytest.mark.parametrize("fault_time", [60, 900], ids=["warming up", "settled"])
@pytest.mark.parametrize("fault", FAULTS)
def test_sensor_fault_causes_no_overheating_and_no_learning(client, name, fault, fault_time):
    with client.session(create_heater(client, name)) as session:
        loop = HeaterLoop(session)
        before = loop.run_auto(fault_time)[-1]
        session.flush()
        model = client.history.identify(name).to_dict()
        during = loop.run_auto(600, FAULTS[fault])
        session.flush()
        assert client.history.identify(name).to_dict() == model
        after = loop.run_auto(600)

    print(f"{fault}: at most {loop.max_overshoot:.2f} °C above the setpoint")
    assert loop.max_overshoot < 2
    assert "sensor_fault" in {decision.status for decision in during[:10]}
    assert {(late.status, *late.action) for late in during[30:]} == {("safe_action", 0, 0)}
    assert "'t1'" in during[-1].note
    assert np.linalg.norm(after[0].gain - before.gain) <= 0.01 * np.linalg.norm(before.gain)
    assert after[0].status == "handover" and max(after[0].action) <= 5
    assert after[-1].status == "ok" and loop.errors[-1] < 0.5


def test_short_sensor_fault_is_ridden_through(client, name):
    with client.session(create_heater(client, name)) as session:
        loop = HeaterLoop(session)
        loop.run_auto(900)
        during = loop.run_auto(8, FAULTS["missing"])
        assert {decision.status for decision in during} == {"sensor_fault"}
        assert {decision.status for decision in loop.run_auto(100)} == {"ok"}
    assert max(loop.errors[900:]) < 0.3


def test_last_valid_action_is_held_without_a_safe_action(client, name):
    with client.session(create_heater(client, name, safe_action=None)) as session:
        loop = HeaterLoop(session)
        valid_action = loop.run_auto(900)[-1].action
        held = loop.run_auto(100, FAULTS["zero"])[-1]
    assert (held.status, list(held.action)) == ("safe_action", list(valid_action))


@pytest.mark.parametrize("fault", ["zero", "frozen"])
def test_unresponsive_sensor_is_reported_without_a_declared_range(client, name, fault):
    spec = create_heater(client, name, state_min=None, state_max=None, safe_action=None)
    with client.session(spec) as session:
        loop = HeaterLoop(session)
        loop.run_auto(60)
        assert "unexpected" in {decision.status for decision in loop.run_auto(60, FAULTS[fault])}


def test_quantized_sensor_at_steady_state_is_not_reported_frozen(client, name):
    with client.session(create_heater(client, name)) as session:
        loop = HeaterLoop(session, noise_std=0.01)
        decisions = loop.run_auto(3000, lambda last: round(loop.measurement[0] / 0.32) * 0.32)
    assert not {decision.status for decision in decisions} & {"sensor_fault", "safe_action"}
    assert max(loop.errors[1000:]) < 0.5


def test_sensor_with_a_deadband_is_not_reported_frozen(client, name):
    plant, reported, statuses = heater.Heater(seed=4), np.zeros(2), set()
    with client.session(create_heater(client, name)) as session:
        measurement = plant.read()
        for _ in range(2000):
            reported = np.where(np.abs(measurement - reported) > 0.32, measurement, reported)
            decision = session.step(reported)
            statuses.add(decision.status)
            measurement = plant.step(decision.action)
    assert not statuses & {"sensor_fault", "safe_action"}


def test_transfer_from_manual_is_bumpless(client, name):
    with client.session(create_heater(client, name)) as session:
        loop = HeaterLoop(session)
        loop.run_auto(600)
        manual = loop.run_manual(600, [20, 20])
        resumed = loop.run_auto(600)
    assert {(decision.status, *decision.action) for decision in manual} == {("manual", 20, 20)}
    first_change = max(abs(resumed[0].action - 20))
    print(f"the first step moves the action by {first_change:.2f}% of its range")
    assert resumed[0].status == "handover" and first_change <= 5
    assert loop.max_overshoot < 2 and loop.errors[-1] < 0.5


@pytest.mark.parametrize("refused_first", [False, True])
def test_first_takeover_starts_from_the_applied_action(client, name, refused_first):
    with client.session(create_heater(client, name)) as session:
        if refused_first:
            pytest.raises(fpd.StepRefused, session.step, [30], applied=[20, 10])
        decision = session.step([30, 30], applied=[20, 10])
    assert decision.status == "handover" and max(abs(decision.action - [20, 10])) <= 5


def test_bumpless_transfer_keeps_an_unstable_plant_stable(client, name):
    spec = make_scalar_spec(name, a=1.5, action_min=[-20], action_max=[20])
    with client.session(spec, action="mean") as session:
        x = 1.5 * 9 + 0.5 * session.step([9], applied=[0]).action
        for _ in range(40):
            x = 1.5 * x + 0.5 * session.step(x).action
    assert abs(x) < 1e-3


def test_safe_action_precedes_the_first_valid_measurement(client, name):
    with client.session(create_heater(client, name)) as session:
        decision = session.step([1023.75, None])
    assert (decision.status, *decision.action) == ("safe_action", 0, 0)


def test_rate_limit_counts_from_the_applied_action_across_gaps(client, name):
    with client.session(make_scalar_spec(name, action_max_change=[0.1]), action="mean") as session:
        session.step([100])
        assert session.step([100], applied=[7]).action == pytest.approx(6.9)
        assert session.step([100], new_episode=True).action == pytest.approx(6.8)
        with pytest.raises(fpd.StepRefused) as refusal:
            session.step([1, 2], applied=[3])
        assert refusal.value.decision.action == 3
        assert session.step([100]).action == pytest.approx(2.9)


def test_consecutive_rejected_steps_lead_to_the_safe_action(client, name):
    spec = make_scalar_spec(name, safe_action=[2], ride_through=3)
    with client.session(spec, action="mean") as session:
        valid_action, actions = session.step([1]).action[0], []
        for _ in range(5):
            with pytest.raises(fpd.StepRefused) as refusal:
                session.step([math.inf])
            actions.append(refusal.value.decision.action[0])
    assert actions == [valid_action, valid_action, valid_action, 2, 2]


def test_applied_is_required_in_manual_mode_and_by_require_applied(client, name):
    with client.session(make_scalar_spec(name, require_applied=True)) as session:
        with pytest.raises(fpd.StepRefused, match="applied: is needed in manual"):
            session.step([1], mode="manual")
        session.step([1])
        for _ in range(2):
            with pytest.raises(fpd.StepRefused, match="applied: is needed on every step"):
                session.step([1])


@pytest.mark.parametrize("day_count, seconds", [
    (4, 6000), pytest.param(30, 86400, marks=pytest.mark.slow)])
def test_daily_faults_and_restarts_do_not_degrade_control(private_server, day_count, seconds):
    client, daily_errors = private_server.connect(), []
    with client.session(create_heater(client, "month")) as session:
        loop, normal_seconds = HeaterLoop(session), (seconds - 1200) // 3
        for day in range(day_count):
            loop.run_auto(600, list(FAULTS.values())[day % 4]) if day else loop.run_auto(600)
            loop.run_auto(normal_seconds)
            loop.run_manual(599, [10 + 10 * (day % 4), 20])
            loop.run_auto(normal_seconds)
            private_server.kill() if day % 2 else private_server.stop()
            private_server.start()
            assert loop.run_auto(normal_seconds)[-1].status == "ok"
            daily_errors.append(np.sqrt(np.mean(np.square(loop.errors[-normal_seconds:]))))
            loop.errors.clear()
    print(f"RMS error after the day's restart, °C: {np.round(daily_errors, 4)}")
    assert client.environments.steps("month") == 1200 + session.next_step
    # Two days of the same controller differ by their sensor noise, by up to about a tenth.
    assert daily_errors[-1] <= 1.1 * daily_errors[1]
