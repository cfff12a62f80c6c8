"""The Python client's own features. test_both_clients.py has those shared with the C++ client."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fpd
from fpd import stream
from support.polling import wait_until

A, B = np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]])


@pytest.fixture
def spec(name):
    return {"environment": {"name": name, "states": ["x", "v"], "actions": ["f"],
                            "model": {"A": A, "B": B}},
            "ideal": {"name": "rest", "state": {"std": np.ones(2)}, "action": {"std": [1]}}}


def generate_random_log(row_count, seed=0):
    rng = np.random.default_rng(seed)
    states, actions = np.zeros((row_count, 2)), rng.normal(size=(row_count, 1))
    for k in range(1, row_count):
        states[k] = 0.9 * A @ states[k - 1] + B @ actions[k - 1] + rng.normal(0, 1e-3, 2)
    return states, actions


def test_decision_fields_are_numpy_arrays(client, spec):
    with client.session(spec, action="mean") as session:
        decision = session.step(np.array([1.0, -2.0]))
    assert decision.gain.shape == (1, 2) and decision.covariance.shape == (1, 1)
    assert_allclose(decision.action, decision.offset - decision.gain @ [1, -2])
    assert_array_equal(decision.gain, client.design(spec).gain)


@pytest.mark.parametrize("state", [
    [1, -2], (1.0, -2.0), {"v": -2, "x": 1}, np.array([[1], [-2]]), np.float32([1, -2]),
    np.array([1.0, 0.0, -2.0])[::2]])
def test_state_accepts_any_array_like_or_mapping(client, spec, name, state):
    client.session(spec).step(state)
    assert_array_equal(client.history.export(name).states, [[1, -2]])


def test_none_and_masked_values_are_missing_but_nan_is_rejected(client, spec):
    session = client.session(spec)
    session.step([1, 0])
    assert session.step([1, None]).status == "sensor_fault"
    assert session.step(np.ma.masked_invalid([1, np.nan])).status == "sensor_fault"
    with pytest.raises(fpd.StepRefused, match="state"):
        session.step([1, np.nan])


@pytest.mark.parametrize("state, fields, expected_error", [
    (["one", "two"], {}, "state"), ({"x": 1}, {}, "'v'"), ([1, 0], {"mode": "hand"}, "mode"),
    ([1, 0], {"applied": "full"}, "applied"), ([1, 0], {"time": "noon"}, "time"),
    ([[1], [0, 2]], {}, "state"), (np.array([1j, 0]), {}, "state")])
def test_unserializable_step_ends_the_episode(client, spec, name, state, fields, expected_error):
    session = client.session(spec)
    session.step([1, 0])
    with pytest.raises(fpd.InvalidArgument, match=expected_error):
        session.step(state, **fields)
    session.step([1, 0])
    assert len(set(client.history.export(name).episodes)) == 2


def test_spec_is_a_path_a_dict_or_a_parsed_spec(client, spec, name, tmp_path):
    path = tmp_path / "spec.yaml"
    path.write_text(f"""
        environment: {{name: {name}, states: [x, v], actions: [f],
                      model: {{A: [[1, 0.1], [0, 1]], B: [[0.005], [0.1]]}}}}
        ideal: {{name: rest, state: {{std: [1, 1]}}, action: {{std: [1]}}}}""")
    parsed = client.read_spec(path)
    assert parsed == client.read_spec(spec) == client.read_spec(parsed.to_dict())
    assert client.apply(str(path)).environment_changed and not client.apply(parsed).ideal_changed


def test_keyword_options_override_the_spec(client, spec):
    spec["session"] = {"seed": 1, "lags": 2, "own_history": True, "horizon": 4, "action": "mean"}
    options = client.read_spec(spec, seed=2**64 - 1, lags="auto", own_history=False,
                               horizon=None).session
    assert options.to_dict() == {"seed": 2**64 - 1, "action": "mean"}


def test_errors_are_typed_and_name_their_cause(client, spec, name, tmp_path):
    with pytest.raises(fpd.NotFound, match=name):
        client.environments.get(name)
    with pytest.raises(fpd.InvalidArgument, match="sede"):
        client.session(spec, sede=1)
    (tmp_path / "typo.yaml").write_text("environment:\n  nmae: x\n")
    with pytest.raises(fpd.InvalidArgument, match="typo.yaml.*2.*nmae"):
        client.apply(tmp_path / "typo.yaml")
    with pytest.raises(fpd.InvalidArgument, match="a path or a dict"):
        client.apply([spec])
    with client.session(spec) as session:
        session.step([0, 0])
    with pytest.raises(fpd.FailedPrecondition, match="closed"):
        session.step([0, 0])


def test_unavailable_error_names_the_server(private_server, monkeypatch):
    monkeypatch.setattr(fpd.channel, "CONNECT_TIMEOUT_SECONDS", 0.05)
    private_server.stop()
    with pytest.raises(fpd.Unavailable, match=private_server.address):
        private_server.connect().environments.list()


def test_token_is_not_sent_unencrypted_beyond_loopback(monkeypatch):
    monkeypatch.delenv("FPD_INSECURE", raising=False)
    monkeypatch.setattr(fpd.channel.grpc, "insecure_channel", None)  # Nothing can connect.
    with pytest.raises(fpd.InvalidArgument, match="unencrypted"):
        fpd.connect("127.plant.invalid:1", token="secret")


def test_notices_are_logged(client, spec, caplog):
    spec["environment"]["state_max"] = [1, 1]
    spec["ideal"]["state"]["mean"] = [2, 0]
    notices = client.session(spec).notices
    assert "outside" in notices[0] and caplog.messages == notices


def test_batch_decisions_equal_individual_decisions(client, spec):
    specs = [{**spec, "session": {"seed": seed}} for seed in range(3)]
    states = np.random.default_rng(0).normal(size=(4, 3, 2))
    with client.batch(specs) as batch:
        batch_actions = [batch.step(row).action for row in states]
    for i, session_spec in enumerate(specs):
        assert_array_equal(client.session(session_spec).step_many(states[:, i]).action,
                           np.array(batch_actions)[:, i])


def test_rejection_in_a_batch_keeps_every_decision(client, spec):
    with client.batch(spec, ["a", "b", "c"]) as batch:
        with pytest.raises(fpd.StepRefused, match="session b") as rejection:
            batch.step([[1, 0], [np.inf, 0], [1, 0]])
        assert [d.status for d in rejection.value.decisions] == ["ok", "refused", "ok"]
        assert batch.step(np.zeros((3, 2)), new_episode=[True, False, False]).action.shape == (3, 1)
        with pytest.raises(fpd.InvalidArgument, match="2 entries for 3"):
            batch.step(np.zeros((2, 2)))


def test_deleted_session_has_a_row_of_nan_in_the_batch(client, spec, name):
    with client.batch(spec, ["a", "b"]) as batch:
        client.history.delete(name, "a")
        with pytest.raises(fpd.StepRefused, match="session a") as rejection:
            batch.step(np.ones((2, 2)))
    for stacked in (rejection.value.decisions.action, rejection.value.decisions.mean):
        assert np.isnan(stacked).tolist() == [[True], [False]]


def test_batch_rejects_a_duplicate_name(client, spec):
    with pytest.raises(fpd.InvalidArgument, match="'a' is given twice"):
        client.batch(spec, ["a", "b", "a"])


def test_close_does_not_end_a_session_that_was_taken_over(client, spec):
    old, new = client.session(spec, "a"), client.session(spec, "a")
    with pytest.raises(fpd.Aborted):
        old.step([1, 0])
    old.close()
    assert new.step([1, 0]).status == "ok"


def test_batch_field_is_broadcast_or_per_session(client, spec, name):
    with client.batch(spec, ["a", "b"]) as batch:
        batch.step(np.zeros((2, 2)), setpoint=[1, 0])
        batch.step(np.zeros((2, 2)), setpoint=[[2, 0], [3, 0]], applied=[0.25, 0.5])
        with pytest.raises(fpd.InvalidArgument, match="aplied"):
            batch.step(np.zeros((2, 2)), aplied=None)
    log = client.history.export(name, "b")
    assert_array_equal(log.setpoints, [[1, 0], [3, 0]])
    assert log.actions[0, 0] == 0.5


def test_step_many_splits_across_messages(client, spec, name, monkeypatch):
    monkeypatch.setattr(fpd.step_sender, "MAX_UNSENT_STEPS", 10)  # It applies only in an outage.
    states, actions = generate_random_log(2500)
    with client.session(spec, durability="deferred") as session:
        session.step_many(states, applied=[None, *actions[:-1]])
    log = client.history.export(name)
    assert_array_equal(log.states, states)
    assert_array_equal(log.actions[:-1], actions[:-1])


def test_threads_share_a_client(client, spec, name):
    def run_session():
        with client.session(spec, durability="deferred") as session:
            for _ in range(50):
                session.step([1, 0])

    threads = [threading.Thread(target=run_session) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert client.environments.steps(name) == 200


def test_installed_grpcio_supports_the_direct_stream(client):
    assert isinstance(client._channel.open_step_stream("any"), stream.DirectStream)


@pytest.mark.parametrize("direct", [True, False])
def test_interrupted_step_leaves_the_session_usable(private_server, spec, name, monkeypatch,
                                                    direct):
    if not direct:
        monkeypatch.setattr(stream, "cygrpc", None)
    client = private_server.connect()
    session = client.session(spec, action="mean", durability="deferred")
    session.step([1, 0])
    private_server.suspend()
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        session.step([2, 0])
    signal.signal(signal.SIGALRM, previous_handler)
    private_server.resume()
    decision = session.step([3, 0])
    assert_allclose(decision.action, -decision.gain @ [3, 0])  # Not the late response to [2, 0].
    session.flush()
    episodes = client.history.export(name).episodes
    assert episodes[-1] != episodes[-2]


@pytest.mark.slow
def test_idle_session_keeps_its_connection(client, spec, caplog):
    """It stays idle over several keepalive pings, with no call in progress to read their acks."""
    session = client.session(spec)
    session.step([1, 0])
    time.sleep(70)
    assert session.step([1, 0]).status == "ok" and "reconnecting" not in caplog.text


def test_flush_reports_unstored_steps(private_server, spec):
    session = private_server.connect().session(spec, deadline=0.05)
    private_server.kill()
    assert session.step([1, 0]).status == "local"
    with pytest.raises(fpd.Unavailable, match="1 steps"):
        session.flush(timeout=0.05)
    private_server.start()
    session.flush()


def test_long_outage_loses_only_the_oldest_steps(private_server, spec, name, monkeypatch):
    monkeypatch.setattr(fpd.step_sender, "MAX_UNSENT_STEPS", 5)
    client = private_server.connect()
    session = client.session(spec, deadline=0.01)
    private_server.kill()
    for k in range(12):
        session.step([k, 0])
    private_server.start()
    with pytest.raises(fpd.DataLoss, match="outage"):
        session.flush()
    session.close()
    log = client.history.export(name)
    assert list(log.steps[-5:]) == [7, 8, 9, 10, 11] and 6 not in log.steps
    assert_array_equal(log.states[:, 0], log.steps)


def test_log_round_trips_through_import_and_export(client, spec, name):
    client.apply(spec)
    states, actions = generate_random_log(300)
    episodes = ["monday"] * 100 + ["tuesday"] * 200
    assert client.history.add(name, states, actions, preview=True).rows_read == 300
    assert client.history.sources(name) == []
    added = client.history.add(name, states, actions[:, 0], episodes=episodes, name="log")
    assert (added.source, added.rows_stored, added.episodes) == ("log", 300, 2)
    log = client.history.export(name)
    assert_array_equal(log.states, states)
    assert_array_equal(log.actions[:99], actions[:99])
    assert len(client.history.export(name, "log", from_step=10, to_step=19)) == 10

    assert client.history.exclude(name, "log", from_step=0, to_step=9) == 10
    assert client.history.export(name).excluded.sum() == 10
    model = client.history.identify(name, lags=1)
    assert_allclose(model.steady_gains, np.linalg.solve(np.eye(2) - 0.9 * A, B), rtol=0.05)

    client.apply({"environment": {**spec["environment"], "name": name + "-copy"}})
    client.history.add(name + "-copy", log)
    assert_array_equal(client.history.export(name + "-copy").actions, log.actions)
    client.history.delete(name, "log")
    assert len(client.history.export(name)) == 0


def test_log_of_the_wrong_shape_is_rejected_by_name(client, spec, name):
    client.apply(spec)
    states, actions = generate_random_log(20)
    with pytest.raises(fpd.InvalidArgument, match=r"states: has shape \(2, 20\)"):
        client.history.add(name, states.T, actions)
    with pytest.raises(fpd.InvalidArgument, match="no column 'v'"):
        client.history.add(name, {"x": states[:, 0], "f": actions[:, 0]})
    assert client.environments.steps(name) == 0


def test_environment_moves_by_backup_and_restore(client, spec, name, private_server, tmp_path):
    client.apply(spec)
    client.history.add(name, *generate_random_log(50))
    client.history.backup(tmp_path / "backup.db", name)
    other = private_server.connect()
    assert other.history.restore(tmp_path / "backup.db") == [name]
    assert other.history.prune(name, time.time() + 60) == 50
    other.environments.delete(name, force=True)
    assert other.environments.list() == []


def test_ideals_are_published_watched_merged_and_deleted(client, spec, name):
    session = client.session(spec, "loop")
    watch = client.ideals.watch(name, "rest")
    assert next(watch).version == 1
    tight = {"name": "rest", "state": {"std": [0.1, 1]}, "action": {"std": [1]}}
    client.ideals.publish(name, tight, if_latest=1)
    assert next(watch).version == session.step([1, 0]).ideal_version == 2
    watch.close()
    with pytest.raises(fpd.Aborted):
        client.ideals.publish(name, spec["ideal"], if_latest=1)
    pool = client.ideals.merge(name, "pool", [("rest", 1), "rest"], weights=np.array([3, 1]))
    assert [parent.version for parent in pool.parents] == [1, 2]
    assert session.switch_ideal("pool").ideal.name == "pool"
    assert client.sessions.get(name, "loop").latest.step == 0
    client.ideals.delete(name, "rest")
    assert [ideal.name for ideal in client.ideals.list(name)] == ["pool"]


def test_local_server_cleans_up_and_ignores_user_settings(spec, monkeypatch):
    monkeypatch.setenv("FPD_SECRETS", "/nonexistent")
    with fpd.local() as client:
        client.session(spec).step([1, 0])
        process, data = client.server.process, client.server.data
    assert process.returncode == 0 and not data.exists()


def test_local_server_keeps_history_in_a_named_directory(spec, name, tmp_path):
    for steps in (1, 2):
        with fpd.local(data=tmp_path) as client:
            client.session(spec, "loop").step([1, 0])
            assert client.environments.steps(name) == steps


def test_local_server_stops_when_its_parent_is_killed():
    code = "import fpd; s = fpd.local().server; print(s.data, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as child:
        data = Path(child.stdout.readline().strip())
        assert os.listdir(data)
        child.kill()
    wait_until(lambda: not data.exists())


def test_local_server_reports_why_it_did_not_start(monkeypatch, tmp_path):
    with pytest.raises(fpd.Unavailable, match="--no-such-flag"):
        fpd.local("--no-such-flag")
    monkeypatch.setenv("FPD_BIN", str(tmp_path))
    with pytest.raises(fpd.NotFound, match="FPD_BIN"):
        fpd.local()
