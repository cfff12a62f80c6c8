"""Publishing, following, pooling and learning ideals."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fpd
from support.specs import HELICOPTER_A, HELICOPTER_B, make_helicopter_spec, make_scalar_spec

PD_GAIN = np.array([[0.5, 0.1, 0, 0], [0, 0, 0.5, 0.02]])


def make_ideal(precision, name="goal", **state):
    return {"name": name, "state": {"precision": [precision], **state},
            "action": {"precision": [1]}}


def make_reference_spec(environment, ideal, **version):
    return {"environment": {"name": environment}, "ideal": {"name": ideal, **version}}


def expand_diagonal(matrix):
    return np.diag(matrix[0]) if len(matrix) == 1 else matrix


def record_demonstration(seed, action_noise=0.003, step_count=2000):
    rng, x, states, actions = np.random.default_rng(seed), np.zeros(4), [], []
    for _ in range(step_count):
        states.append(x)
        actions.append(-PD_GAIN @ x + rng.normal(0, action_noise, 2))
        x = HELICOPTER_A @ x + HELICOPTER_B @ actions[-1] + rng.normal(0, 0.008, 4)
    return np.array(states), np.array(actions)


@pytest.mark.parametrize("seed", range(3))
def test_learned_ideal_reproduces_the_demonstrator_and_transfers(client, name, seed):
    client.apply(make_helicopter_spec(name))
    client.history.add(name, *record_demonstration(seed))
    learned = client.ideals.learn(name, "demonstrated")
    error = np.linalg.norm(client.design(make_reference_spec(name, "demonstrated")).gain
                           - PD_GAIN) / np.linalg.norm(PD_GAIN)

    weak_spec = make_helicopter_spec(f"{name}-weak")
    weak_spec["environment"]["model"]["B"] = HELICOPTER_B / 2
    client.apply(weak_spec)
    client.ideals.publish(f"{name}-weak", learned)
    gain = client.design(make_reference_spec(f"{name}-weak", "demonstrated")).gain
    distances = [np.linalg.norm(HELICOPTER_B @ (PD_GAIN - L / 2)) for L in (gain, PD_GAIN)]
    print(f"gain error {error:.2%}; distance {distances[0] / distances[1]:.3f} of the PD's")
    assert error <= 0.05
    assert distances[0] <= 0.85 * distances[1]


def test_noise_free_demonstration_with_outliers_is_learned(client, name):
    states, actions = record_demonstration(0, action_noise=0)
    states[[300, 1200], 2] = 1023.75
    client.apply(make_helicopter_spec(name))
    client.history.add(name, states, actions)
    client.ideals.learn(name, "demonstrated")
    assert client.design(make_reference_spec(name, "demonstrated")).gain == pytest.approx(
        PD_GAIN, abs=1e-3)


def test_short_demonstration_is_rejected(client, name):
    client.apply(make_helicopter_spec(name))
    client.history.add(name, *record_demonstration(0, step_count=5))
    with pytest.raises(fpd.FailedPrecondition, match="at least 22 transitions"):
        client.ideals.learn(name, "demonstrated")


def test_pool_is_the_weighted_geometric_mean_at_any_state(client, name):
    rng, weights = np.random.default_rng(0), np.array([1, 2, 5]) / 8

    def make_random_gaussian(size):
        factor = rng.normal(size=(size, size))
        return {"mean": rng.normal(size=size), "precision": factor @ factor.T,
                "feedback": rng.normal(0, 0.3, (size, 4))}

    client.apply(make_helicopter_spec(name))
    ideals = [{
        "name": ideal_name, "state": make_random_gaussian(4), "action": make_random_gaussian(2)}
              for ideal_name in "abc"]
    for ideal in ideals:
        client.ideals.publish(name, ideal)
    pool = client.ideals.merge(name, "pool", list("abc"), weights=[1, 2, 5])

    assert [(parent.name, parent.version) for parent in pool.parents] == [(n, 1) for n in "abc"]
    for part, pooled in (("state", pool.state), ("action", pool.action)):
        precisions = [weight * ideal[part]["precision"] for weight, ideal in zip(weights, ideals)]
        assert pooled.precision == pytest.approx(sum(precisions))
        for y in rng.normal(size=(5, 4)):
            means = [ideal[part]["mean"] + ideal[part]["feedback"] @ (y - ideal["state"]["mean"])
                     for ideal in ideals]
            expected = np.linalg.solve(sum(precisions), sum(map(np.matmul, precisions, means)))
            assert pooled.mean + pooled.feedback @ (y - pool.state.mean) == pytest.approx(expected)


def test_pooling_is_independent_of_signal_scale(client, name):
    client.apply(make_helicopter_spec(name))
    client.ideals.publish(name, {"name": "a", "action": {"std": [1, 1]},
                                 "state": {"mean": [3, 0, 0, 0], "precision": [1e10, 0, 0, 0]}})
    client.ideals.publish(name, {"name": "b", "action": {"std": [1, 1]},
                                 "state": {"mean": [0, 0, 7, 0], "precision": [0, 0, 1e-10, 0]}})
    pool = client.ideals.merge(name, "pool", ["a", "b"])
    assert pool.state.mean == pytest.approx([3, 0, 7, 0])
    assert np.diag(expand_diagonal(pool.state.precision)) == pytest.approx([5e9, 0, 5e-11, 0],
                                                                           abs=0)


def test_new_version_applies_to_followers_but_not_to_pinned_sessions(client, name):
    client.apply(make_scalar_spec(name, ideal=make_ideal(1)))
    with (client.batch(make_reference_spec(name, "goal"), 100) as followers,
          client.batch(make_reference_spec(name, "goal", version=1), 10) as pinned):
        first = pinned.step(np.ones((10, 1)))[0].gain
        for version in range(2, 6):
            client.ideals.publish(name, make_ideal(version))
            gain = client.design(make_reference_spec(name, "goal")).gain
            for decision in followers.step(np.ones((100, 1))):
                assert (decision.ideal_version, decision.gain) == (version, gain)
            for decision in pinned.step(np.ones((10, 1))):
                assert (decision.ideal_version, decision.gain) == (1, first)
        follower_name = followers.sessions[0].name
    assert list(client.history.export(name, follower_name).ideal_versions) == [2, 3, 4, 5]


def test_infeasible_version_does_not_stop_a_follower(client, name):
    with client.session(make_scalar_spec(name, a=1, ideal=make_ideal(1))) as session:
        gain = session.step([1]).gain
        client.ideals.publish(name, make_ideal(0))
        held = session.step([1])
        assert (held.status, held.ideal_version, held.gain) == ("held_back", 1, gain)
        assert "version 2" in held.note
        client.ideals.publish(name, make_ideal(2))
        assert session.step([1]).status == "ok"


def test_concurrent_publishers_lose_no_version_and_honor_if_latest(client, name):
    client.apply(make_scalar_spec(name, ideal=make_ideal(1)))

    def try_publish(precision, **precondition):
        try:
            return client.ideals.publish(name, make_ideal(precision), **precondition).version
        except fpd.Aborted:
            return None

    with ThreadPoolExecutor(8) as pool:
        versions = dict(zip(range(2, 26), pool.map(try_publish, range(2, 26))))
        conditional_versions = list(pool.map(lambda p: try_publish(p, if_latest=25), range(30, 38)))
    assert sorted(versions.values()) == list(range(2, 26))
    for precision, version in versions.items():
        assert client.ideals.get(name, "goal", version).state.precision == precision
    assert [version for version in conditional_versions if version] == [26]


def test_watcher_receives_every_version_in_order(client, name):
    client.apply(make_scalar_spec(name, ideal=make_ideal(1)))
    watch = client.ideals.watch(name, "goal")
    assert next(watch).version == 1
    for precision in (2, 3, 4):
        client.ideals.publish(name, make_ideal(precision))
    assert [next(watch).version for _ in range(3)] == [2, 3, 4]
    watch.close()


def test_switching_ideal_keeps_the_learned_model(client, name):
    spec = make_scalar_spec(name, ideal=make_ideal(1))
    del spec["environment"]["model"]
    with client.session(spec, seed=0) as session:
        x = np.ones(1)
        for noise in np.random.default_rng(0).normal(0, 0.01, 300):
            x = 0.9 * x + 0.5 * session.step(x).action + noise
        client.ideals.publish(name, make_ideal(10, name="tight"))
        session.switch_ideal("tight")
        gain = session.step(x).gain
    assert gain == pytest.approx(
        client.design(make_scalar_spec(f"{name}-", ideal=make_ideal(10))).gain, rel=0.05)


def test_ideal_in_use_cannot_be_deleted(client, name):
    with client.session(make_scalar_spec(name, ideal=make_ideal(1))) as session:
        with pytest.raises(fpd.FailedPrecondition, match=session.name):
            client.ideals.delete(name, "goal")
    client.ideals.delete(name, "goal")
    assert client.ideals.list(name) == []


def test_ideal_is_matched_to_signals_by_name(client, name):
    client.apply(make_helicopter_spec(name))
    ideal = client.ideals.publish(name, {
        "name": "other", "state": {"signals": ["pitch", "roll"], "mean": [1, 2], "std": [0.5, 1]},
        "action": {"signals": ["longitudinal", "lateral"], "precision": [3, 4]}})
    assert list(ideal.state.mean) == [2, 0, 1, 0]
    assert np.diag(expand_diagonal(ideal.state.precision)) == pytest.approx([1, 0, 4, 0])
    assert np.diag(expand_diagonal(ideal.action.precision)) == pytest.approx([4, 3])
    with pytest.raises(fpd.InvalidArgument, match="yaw"):
        client.ideals.publish(name, {"name": "other", "state": {"signals": ["yaw"], "std": [1]},
                                     "action": {"std": [1, 1]}})
