"""`lazy` and `replay` through the server: control from suboptimal logs, and shared history."""

import numpy as np
import pytest

import fpd
from support.plants.nonlinear import PLANTS, record_episodes
from support.plants.pendulum import Pendulum
from support.polling import wait_until
from support.specs import HELICOPTER_A, HELICOPTER_B, make_helicopter_spec

LQG_GAIN = np.array([[0.79877, 0.08085, -0.07849, -0.00025], [0.06973, 0.00045, 0.61234, 0.02557]])
LAZY_OPTIONS = {"strategy": "lazy", "action": "mean", "durability": "deferred"}


def step_helicopter(x, u, rng):
    return x @ HELICOPTER_A.T + u @ HELICOPTER_B.T + 0.008 * rng.standard_normal(x.shape)


def generate_pd_log(seed, episodes=40):
    rng = np.random.default_rng(seed)
    gains = []
    while len(gains) < episodes:
        k = rng.uniform([0.05, 0.01, 0.05, 0.002], [1.2, 0.2, 1.2, 0.05])
        gain = np.array([[k[0], k[1], 0, 0], [0, 0, k[2], k[3]]])
        if max(abs(np.linalg.eigvals(HELICOPTER_A - HELICOPTER_B @ gain))) < 1:
            gains.append(gain)
    return record_episodes(lambda x, u: step_helicopter(x, u, rng),
                           rng.uniform(-1, 1, (episodes, 4)),
                           lambda x: -np.einsum("eij,ej->ei", gains, x), 50)


def compute_flight_costs(policy, episode_count):
    rng = np.random.default_rng(7)
    x = np.tile([0.75, 0, -0.5, 1], (episode_count, 1))
    costs = []
    for _ in range(201):
        u = policy(x)
        x = step_helicopter(x, u, rng)
        costs.append((x[:, [0, 2]] ** 2).sum() + (u ** 2).sum())
    return np.array([sum(costs), sum(costs[100:])])


def remove_model(spec):
    del spec["environment"]["model"]
    return spec


@pytest.mark.parametrize("seed", [0, *(pytest.param(i, marks=pytest.mark.slow) for i in (1, 2, 3))])
def test_helicopter_cost_matches_lqg_from_a_pd_log(client, name, seed):
    spec = remove_model(make_helicopter_spec(name))
    client.apply(spec)
    client.history.add(name, **generate_pd_log(seed))
    with client.batch(spec, 5, **LAZY_OPTIONS) as batch:
        costs = compute_flight_costs(lambda x: batch.step(x).action, 5)
    total, persistent = costs / compute_flight_costs(lambda x: -x @ LQG_GAIN.T, 5)
    print(f"total {total:.4f} persistent {persistent:.4f}")
    assert total <= 1.01
    assert persistent <= 1.10


@pytest.mark.parametrize("plant_name", PLANTS)
def test_nonlinear_cost_is_close_to_dynamic_programming(client, name, plant_name):
    plant = PLANTS[plant_name]
    client.apply(plant.make_spec(name))
    client.history.add(name, **plant.generate_log(4000))
    with client.batch(plant.make_spec(name), 10, **LAZY_OPTIONS) as batch:
        cost = plant.evaluate_policy(lambda x: batch.step(x).action[:, 0], 10)
    ratio = cost / plant.evaluate_policy(plant.compute_optimal_policy(), 10)
    print(f"{plant_name} {ratio:.4f}")
    assert ratio <= 1.10


def test_pendulum_return_matches_the_readme(client, name):
    """The experiment of `./dev bench gymnasium`: 4,000 random steps, then reset seeds 0 to 29."""
    gym = fpd.Gym(Pendulum())
    spec = {"environment": gym.environment(name),
            "ideal": {"state": {"mean": [1, 0, 0], "precision": [2, 2, 0.1]},
                      "action": {"precision": [0.001]}}}
    client.apply(spec)
    client.history.add(name, **gym.explore(4000, seed=1000))
    # A scratch session adds nothing to the history, so it learns from the log alone.
    with client.session(spec, strategy="lazy", action="mean", scratch=True) as session:
        mean_return = np.mean([gym.run(session, seed) for seed in range(30)])
    print(f"mean return {mean_return:.3f}")
    assert mean_return == pytest.approx(-131, abs=1)


@pytest.mark.parametrize("strategy", ["lazy", "replay"])
def test_finite_action_set_gets_a_probability_per_action(client, name, strategy):
    plant = PLANTS["predators"]
    spec = plant.make_spec(name)
    spec["environment"]["action_choices"] = [[-0.4], [0], [0.4]]
    client.apply(spec)
    client.history.add(name, **plant.generate_log(1000))
    with client.session(spec, strategy=strategy, action="mean") as session:
        decision = session.step([1.5, 1.2])
    assert decision.probabilities.sum() == pytest.approx(1)
    assert decision.action[0] == [-0.4, 0, 0.4][decision.probabilities.argmax()]
    assert decision.grounds.neighbours > 0


@pytest.mark.parametrize("strategy", ["lazy", "replay"])
def test_open_session_sees_steps_that_others_add_and_delete(client, name, strategy):
    spec = remove_model(make_helicopter_spec(name))
    log = generate_pd_log(0, episodes=4)
    with client.session(spec, strategy=strategy, action="mean", scratch=True) as reader:
        def get_status():
            return reader.step(log["states"][5], new_episode=True).status

        assert get_status() == "no_similar_state"
        with client.session(spec, "writer", strategy="adaptive") as writer:
            writer.step_many(log["states"], applied=np.roll(log["actions"], 1, axis=0),
                             new_episode=np.arange(len(log["states"])) % 51 == 0)
            writer.close()
        wait_until(lambda: get_status() == "ok")
        client.history.delete(name, "writer")
        wait_until(lambda: get_status() == "no_similar_state")


def test_recreated_environment_has_no_old_history(client, name):
    spec = remove_model(make_helicopter_spec(name))
    client.apply(spec)
    client.history.add(name, **generate_pd_log(0, episodes=4))
    for status in ("ok", "no_similar_state"):
        with client.session(spec, **LAZY_OPTIONS) as session:
            assert session.step([0, 0, 0, 0]).status == status
        client.environments.delete(name, force=True)


def test_oven_log_gives_lags_for_its_delay_despite_a_sensor_failure(client, name, shared_directory):
    rows = np.loadtxt(shared_directory / "logs" / "reflow_oven_closed_loop.log", delimiter=",",
                      skiprows=3)
    spec = {"environment": {"name": name, "states": ["heat"], "actions": ["power"],
                            "action_min": [0], "action_max": [100]},
            "ideal": {"state": {"mean": [150], "std": [2]}, "action": {"std": [25]}}}
    client.apply(spec)
    client.history.add(name, rows[:, 2:3], rows[:, 4:5])
    with client.session(spec, **LAZY_OPTIONS) as session:
        cold, hot = (session.step([heat], new_episode=True) for heat in (100, 200))
    assert cold.gain.size > 20
    assert (cold.action[0], hot.action[0]) == pytest.approx((100, 0))


def test_own_history_session_ignores_an_imported_log(private_server, name):
    spec = {"environment": {"name": name, "states": ["x"], "actions": ["u"]},
            "ideal": {"state": {"precision": [1]}, "action": {"precision": [1]}},
            "session": {"strategy": "lazy", "own_history": True, "seed": 1}}
    client = private_server.connect()
    client.apply(spec)
    # The log's input gain has the opposite sign to the plant's.
    rng = np.random.default_rng(0)
    client.history.add(name, **record_episodes(lambda x, u: 0.5 * x - u, rng.normal(size=(1, 1)),
                                               lambda x: rng.normal(size=(1, 1)), 500))
    x = np.zeros(1)
    with client.session(spec, "learner") as session:
        for _ in range(100):
            x = 0.5 * x + session.step(x).action
    private_server.start()  # Resuming waits for a model of all stored steps.
    with private_server.connect().session(spec, "learner") as session:
        assert session.step(x).gain.item() == pytest.approx(0.26556, abs=1e-4)


def test_heater_is_learned_without_history_from_zero_power(client, name):
    spec = {"environment": {"name": name, "states": ["heat"], "actions": ["power"],
                            "action_min": [0], "action_max": [100]},
            "ideal": {"state": {"mean": [50], "std": [1]}, "action": {"std": [10]}}}
    temperatures, decisions = [20.0], []
    with client.session(spec, strategy="lazy", seed=1) as session:
        for step in range(600):
            # The model is refitted in the background, at a rate that depends on the machine. A
            # design shares that model and waits for the refit, which bounds its age in steps.
            if step % 10 == 0:
                client.design(spec, strategy="lazy", lags=1)
            decisions.append(session.step(temperatures[-1:]))
            power = decisions[-1].action.item()
            temperatures.append(temperatures[-1] + 0.05 * (20 - temperatures[-1]) + 0.04 * power)

    errors = np.array(temperatures[200:]) - 50
    print(f"error: mean {errors.mean():.3f}, maximum {abs(errors).max():.3f}")
    assert {decision.status for decision in decisions[200:]} == {"ok"}
    assert abs(errors.mean()) < 0.2 and abs(errors).max() < 2
    # The learned rule is the one that `exact` designs on the true model.
    model = {"A": [[0.95]], "B": [[0.04]], "constant": [1]}
    exact = client.design({**spec, "environment": {**spec["environment"], "name": f"{name}-known",
                                                   "model": model}})
    assert decisions[-1].gain == pytest.approx(exact.gain, rel=1e-3)


def test_new_ideal_uses_the_history_immediately(client, name):
    spec = remove_model(make_helicopter_spec(name))
    client.apply(spec)
    client.history.add(name, **generate_pd_log(0))
    detuned_spec = make_helicopter_spec(f"{name}-known")
    detuned_spec["ideal"] = {**spec["ideal"], "name": "gentle", "action": {"precision": [100, 100]}}
    with client.session(spec, **LAZY_OPTIONS) as session:
        session.step([0.1, 0, 0.1, 0])
        client.apply({**spec, "ideal": detuned_spec["ideal"]})
        session.switch_ideal("gentle")
        gain = session.step([0.1, 0, 0.1, 0], new_episode=True).gain
    assert gain == pytest.approx(client.design(detuned_spec).gain, abs=0.01)


@pytest.mark.parametrize("strategy, option", [("lazy", {"horizon": 301}),
                                              ("replay", {"forgetting": 0.9}),
                                              ("replay", {"offset_free": True})])
def test_unsupported_option_is_rejected_by_name(client, name, strategy, option):
    with pytest.raises(fpd.InvalidArgument, match=f"session.{next(iter(option))}"):
        client.session(make_helicopter_spec(name), strategy=strategy, **option)


def test_horizon_too_short_to_stabilize_is_reported(client, name):
    spec = {"environment": {"name": name, "states": ["x"], "actions": ["u"]},
            "ideal": {"state": {"precision": [0.01]}, "action": {"precision": [1]}}}
    client.apply(spec)
    rng, states, actions = np.random.default_rng(0), [0.0], []
    for _ in range(500):
        actions.append(rng.normal() - states[-1])
        states.append(1.2 * states[-1] + actions[-1] + rng.normal(0, 0.01))
    client.history.add(name, np.c_[states[:-1]], np.c_[actions])
    for horizon, status in ((1, "unstable"), (50, "ok")):
        with client.session(spec, **LAZY_OPTIONS, horizon=horizon) as session:
            assert session.step([0.5]).status == status
