"""Learned control of slow plants, starting from logs."""

import numpy as np
import pytest

from support.plants import heater


def make_heater_spec(name, **session):
    return {"environment": {"name": name, **heater.ENVIRONMENT},
            "ideal": {"state": {"mean": [45, 35], "std": [0.5, 0.5]}, "action": {"std": [10, 10]}},
            "session": {"scratch": True, "seed": 1, **session}}


@pytest.mark.parametrize("action", ["mean", "sample"])
def test_heater_holds_setpoints_after_importing_the_tclab_log(client, cli, name, shared_directory,
                                                              action):
    client.apply(make_heater_spec(name))
    cli("import", name, shared_directory / "logs/tclab_mimo_steps.txt", "--column", "q1=2",
        "--column", "q2=3", "--column", "t1=4", "--column", "t2=5")
    plant = heater.Heater()
    with client.session(make_heater_spec(name, action=action)) as session:
        for setpoint in ([45, 35], [50, 45], [24, 23.5]):  # The last needs about 5% heat.
            errors, heat = [], []
            for _ in range(1000):
                heat.append(session.step(plant.read(), setpoint=setpoint).action)
                plant.step(heat[-1])
                errors.append(np.subtract(plant.temperatures, setpoint))
            steady_errors = np.abs(errors[600:])
            max_error, mean_error = steady_errors.max(), steady_errors.mean(axis=0).max()
            print(f"{action} at {setpoint}: mean error {mean_error:.3f}, maximum {max_error:.3f}; "
                  f"heat {np.mean(heat[600:], axis=0).round(1)}")
            assert 0 <= np.min(heat) and np.max(heat) <= 100
            assert max_error < 0.5 and mean_error < 0.2


def test_excluding_an_unreported_override_restores_the_model(client, name):
    """For ten minutes an operator holds heater 1 at 10%, while the log says 100%."""
    def import_log(environment, override):
        client.apply(make_heater_spec(environment))
        plant, states = heater.Heater(), []
        logged = np.array(heater.generate_step_test(4200)[1])
        applied = logged.copy()
        logged[override, 0], applied[override, 0] = 100, 10
        for heat in applied:
            states.append(plant.read())
            plant.step(heat)
        client.history.add(environment, states, logged, name="log")

    def identify_model(environment):
        """Returns the steady-state gains, and the first rule of a new session."""
        with client.session(make_heater_spec(environment, lags=16)) as session:
            return client.history.identify(environment).steady_gains, session.step([45, 35]).gain

    def compute_relative_errors(model, clean):
        return [np.linalg.norm(actual - expected) / np.linalg.norm(expected)
                for actual, expected in zip(model, clean)]

    import_log(f"{name}-clean", slice(0))
    import_log(name, slice(2000, 2600))
    clean = identify_model(f"{name}-clean")
    corrupted_errors = compute_relative_errors(identify_model(name)[:1], clean)
    client.history.exclude(name, "log", from_step=2000, to_step=2599)
    restored_errors = compute_relative_errors(identify_model(name), clean)
    print(f"steady-state gain error {corrupted_errors[0]:.0%}, then {restored_errors[0]:.1%}; "
          f"feedback gain error {restored_errors[1]:.1%}")
    assert corrupted_errors[0] > 0.2 and restored_errors[0] <= 0.05


@pytest.mark.parametrize("strategy", ["adaptive", "lazy"])
def test_takeover_at_equilibrium_infers_the_applied_action(client, name, strategy):
    """y' = 0.9 y + 0.1 u, with a delay of three steps, is in equilibrium at y = u = 40."""
    spec = {"environment": {"name": name, "states": ["y"], "actions": ["u"],
                            "action_min": [0], "action_max": [100]},
            "ideal": {"state": {"mean": [40], "std": [1]}, "action": {"std": [5]}},
            "session": {"strategy": strategy, "action": "mean", "scratch": True}}
    client.apply(spec)
    rng = np.random.default_rng(0)
    actions, outputs = np.repeat(rng.uniform(20, 60, 200), 5), [40.0] * 4
    for delayed_action in actions[:-4]:
        outputs.append(0.9 * outputs[-1] + 0.1 * delayed_action + rng.normal(0, 0.01))
    client.history.add(name, np.c_[outputs], np.c_[actions])
    with client.session(spec) as session:
        assert session.step([40]).action == pytest.approx([40], abs=0.5)


@pytest.mark.parametrize("seed", range(5))
def test_slow_plant_with_an_initial_transient_is_learned_without_history(client, name, seed):
    """Two lags of 80 and 30 steps, in equilibrium at 40. The first actions are near 0."""
    spec = {"environment": {"name": name, "states": ["y"], "actions": ["u"],
                            "action_min": [0], "action_max": [100]},
            "ideal": {"state": {"mean": [50], "std": [2]}, "action": {"std": [6]}},
            "session": {"action": "mean", "scratch": True, "seed": seed}}
    rng, first_lag, second_lag = np.random.default_rng(seed), 40.0, 40.0
    with client.session(spec) as session:
        for _ in range(1500):
            action = session.step([second_lag + rng.normal(0, 0.3)]).action.item()
            second_lag += (first_lag - second_lag) / 80
            first_lag += (action - first_lag) / 30
    assert second_lag == pytest.approx(50, abs=1)
