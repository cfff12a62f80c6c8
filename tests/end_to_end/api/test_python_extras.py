"""python-control, pandas and Gymnasium. Each test is skipped where its package is absent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fpd
from support.plants.pendulum import Pendulum
from support.specs import create_environment

IDEAL = {"name": "rest", "state": {"precision": [3, 1]}, "action": {"precision": [2]}}


@pytest.fixture
def control():
    return pytest.importorskip("control")


@pytest.fixture
def pandas():
    return pytest.importorskip("pandas")


@pytest.fixture
def gymnasium():
    return pytest.importorskip("gymnasium")


@pytest.fixture
def tank_name(client, name):
    """The name of an environment with two states and no history."""
    client.apply({"environment": {"name": name, "states": ["level", "heat"], "actions": ["valve"],
                                  "sample_time": 2}})
    return name


def make_spring(control, C=np.eye(2), D=0):
    return control.ss([[0, 1], [-2, -0.3]], [[0], [1]], C, D)


@pytest.mark.parametrize("continuous", [False, True])
def test_state_space_model_gives_the_gain_of_dlqr(client, name, control, continuous):
    sampled = make_spring(control).sample(0.1)
    environment = ({"model": make_spring(control), "sample_time": 0.1} if continuous
                   else {"model": sampled})
    design = client.design({"environment": {"name": name, **environment}, "ideal": IDEAL})
    assert_allclose(design.gain, control.dlqr(sampled, np.diag([3, 1]), 2)[0], rtol=1e-8)
    assert client.environments.get(name).sample_time == 0.1


def test_state_space_model_with_an_unmeasured_state_is_controlled(client, name, control):
    plant = make_spring(control, C=[[1, 0]]).sample(0.1)
    keys = fpd.state_space(plant, noise={"std": [0.01, 0.01]}, measurement_noise={"std": [0.01]})
    ideal = {"name": "raised", "state": {"mean": [1], "std": [0.1]}, "action": {"std": [1]}}
    session = client.session({"environment": {"name": name, **keys}, "ideal": ideal},
                             action="mean", scratch=True)
    state = np.zeros(2)
    for _ in range(300):
        state = plant.A @ state + plant.B @ session.step(plant.C @ state).action
    assert_allclose(state, [1, 0], atol=0.01)


def test_unsupported_system_is_rejected(client, name, control):
    for keys, expected_error in [
            ({"model": make_spring(control, D=[[1], [0]])}, "D must be zero"),
            ({"model": make_spring(control).sample(0.1), "sample_time": 1}, "dt is 0.1"),
            ({"model": make_spring(control)}, "sample_time"),
            ({"model": control.tf([1], [1, 1])}, "control.ss")]:
        with pytest.raises(fpd.InvalidArgument, match=expected_error):
            client.apply({"environment": {"name": name, **keys}})


def test_frame_round_trips_by_column_name(client, tank_name, pandas):
    times = pandas.date_range("2024-03-01 12:00", periods=4, freq="2s", tz="Europe/Prague")
    frame = pandas.DataFrame({"note": list("abcd"), "V [%]": [1, 2, 3, 4], "heat": [5.0, 6, 7, 8],
                              "level": pandas.array([0.5, 1.5, 2.5, None], "Float64")}, times)
    client.history.add(tank_name, frame, columns={"valve": "V [%]"})
    exported = client.history.export(tank_name).frame()[:3]
    assert_array_equal(exported[["level", "heat"]], [[0.5, 5], [1.5, 6], [2.5, 7]])
    assert_array_equal(exported["valve"][:2], [1, 2])
    assert_array_equal(exported["time"], [time.timestamp() for time in times[:3]])


def test_state_and_action_frames_are_matched_by_name(client, tank_name, pandas):
    states = pandas.DataFrame({"heat": [5.0, 6], "level": [0.5, 1.5]})
    client.history.add(tank_name, states, pandas.Series([1.0, 2.0]))
    assert_array_equal(client.history.export(tank_name).states, [[0.5, 5], [1.5, 6]])


def test_session_frame_has_the_columns_of_the_csv_export(client, cli, tank_name, pandas, tmp_path):
    session = client.session({"environment": {"name": tank_name}, "ideal": IDEAL})
    frame = pandas.DataFrame({"heat": [5.0, 6, 7], "level": [0.5, 1.5, 2.5]})
    session.step(frame.iloc[0], time=0)
    session.step_many(frame[1:], applied=pandas.Series([1.0, 2.0]), time=[2, 4])
    from_client = client.history.export(tank_name).frame()
    assert_array_equal(from_client[["heat", "level"]], frame)
    (tmp_path / "log.csv").write_text(cli("export", tank_name).stdout)
    from_cli = pandas.read_csv(tmp_path / "log.csv")
    assert set(from_cli) <= set(from_client)
    assert_array_equal(from_cli["valve"], from_client["valve"])


def test_limits_are_read_from_the_spaces(client, name, gymnasium):
    def apply_environment(gym_id):
        keys = fpd.Gym(gymnasium.make(gym_id)).environment(f"{name}-{gym_id}")
        return client.apply({"environment": keys}).environment

    pendulum, pole = apply_environment("Pendulum-v1"), apply_environment("CartPole-v1")
    assert_array_equal([pendulum.action_min, pendulum.action_max], [[-2], [2]])
    assert_array_equal(pendulum.state_max, [1, 1, 8])
    assert_array_equal(pole.action_choices, [[0], [1]])
    assert pole.state_max[1] == np.inf
    with pytest.raises(fpd.InvalidArgument, match="Box"):
        apply_environment("FrozenLake-v1")


def test_discrete_actions_balance_the_pole(client, name, gymnasium):
    plant = fpd.Gym(gymnasium.make("CartPole-v1"))
    spec = {"environment": plant.environment(name),
            "ideal": {"name": "up", "state": {"std": [1, 1, 0.05, 0.5]}, "action": {"std": [10]}}}
    client.apply(spec)
    client.history.add(name, **plant.explore(3000, seed=0))
    with client.session(spec, action="mean") as session:
        assert plant.run(session, seed=1, steps=150) == 150  # Random actions last about 20 steps.


def test_support_pendulum_matches_gymnasium(gymnasium):
    """control/test_lazy.py checks the README's figure on this copy of Pendulum-v1."""
    actual, expected = (fpd.Gym(env).explore(4000, seed=1000)
                        for env in (Pendulum(), gymnasium.make("Pendulum-v1")))
    for field in expected:
        assert_allclose(actual[field], expected[field], atol=1e-6)

    def get_rewards(env):
        env.reset(seed=0)
        return [env.step(action)[1] for action in expected["actions"][:200]]

    assert_allclose(get_rewards(Pendulum()), get_rewards(gymnasium.make("Pendulum-v1")))


def test_gaps_in_a_frame_end_its_episodes(client, name, pandas):
    create_environment(client, name)
    frame = pandas.DataFrame({"x": [1.0, 2, 3, 4, 5], "u": 0.0})
    timestamps = pandas.to_datetime([1, 2, 3, 9, 10], unit="s")
    for with_gap in (frame.set_axis([0, 1, 2, 4, 5]), frame.set_axis([0, 1, 2, 0, 1]),
                     frame.assign(Episode=list("aaabb")), frame.assign(Timestamp=timestamps)):
        source = client.history.add(name, with_gap).source
        assert client.history.export(name).episodes.tolist() == [0, 0, 0, 1, 1]
        client.history.delete(name, source)
