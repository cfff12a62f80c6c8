"""One set of scenarios for the Python client and, through `fpd run`, the C++ client."""

import contextlib
import json
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fpd
from support.polling import TIMEOUT_SECONDS

DEADLINE = 0.1


class SessionLostError(Exception):
    """The client can no longer step its session."""


class PythonLoop:
    def __init__(self, server, spec, name, **policy):
        self.client = fpd.connect(server.address)
        self.session = self.client.session(spec, name, **policy)

    def step(self, state, **fields):
        try:
            return self.session.step(state, **fields).to_dict()
        except fpd.StepRefused as rejection:
            return rejection.decision.to_dict()
        except fpd.Error as error:
            raise SessionLostError(error) from None

    def finish(self):
        try:
            self.client.close()
        except fpd.Error as error:
            raise SessionLostError(error) from None

    def abort(self):
        self.session._batch._dispatcher.stop()
        with contextlib.suppress(fpd.Error):
            self.client.close()


class CppLoop:
    def __init__(self, server, spec, name, **policy):
        flags = [word for key, value in policy.items() for word in (f"--{key}", value)]
        self.process = server.cli.start("run", spec, *(["--session", name] if name else []), *flags)
        assert "from step" in (line := self.process.stderr.readline()), line

    def step(self, state, **fields):
        print(json.dumps({"state": state, **fields}), file=self.process.stdin)
        reply = json.loads(self.process.stdout.readline())
        if reply.get("error_code") != 10:  # ABORTED, which ends the run.
            return reply
        assert self.process.wait() != 0
        raise SessionLostError(self.process.stderr.read())

    def finish(self):
        errors = self.process.communicate(timeout=60)[1]
        if self.process.returncode != 0:
            raise SessionLostError(errors)

    def abort(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(params=[PythonLoop, CppLoop], ids=["python", "cpp"])
def open_loop(request, tmp_path, name):
    """open_loop(server, ...) opens a session on x' = 0.9 x + a."""
    def open_loop(server, session="loop", environment=None, options=None, **policy):
        path = tmp_path / "spec.json"
        path.write_text(json.dumps(make_spec(name, environment, options)))
        loop = request.param(server, path, session, **policy)
        request.addfinalizer(loop.abort)
        return loop

    return open_loop


def make_spec(name, environment=None, options=None):
    return {"environment": {"name": name, "states": ["x"], "actions": ["a"],
                            "model": {"A": [[0.9]], "B": [[1]]}, **(environment or {})},
            "ideal": {"name": "calm", "state": {"std": [1]}, "action": {"std": [1]}},
            "session": {"seed": 7, **(options or {})}}


# The cost to go p = 1 + 0.81 p - (0.9 p)^2 / (1 + p) solves p^2 - 0.81 p - 1 = 0.
P = (0.81 + np.sqrt(0.81**2 + 4)) / 2
GAIN = 0.9 * P / (1 + P)


def run_closed_loop(loop, step_count, rows):
    """Closes the loop, and adds each state and action to `rows`."""
    for _ in range(step_count):
        state = 0.9 * rows[-1][0] + rows[-1][1] if rows else 3.0
        decision = loop.step([state])
        assert decision.get("step", 0) == len(rows) and not decision.get("error")
        rows.append((state, decision["action"][0], decision["status"]))
    return rows


def step_until_answered(loop, rows):
    """Steps until the server decides one in time. On a busy machine, any step can be late."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while run_closed_loop(loop, 1, rows)[-1][2] == "local":
        assert time.monotonic() < deadline
    return rows


def assert_stored(server, name, rows):
    """Each step is in the history once, in one episode, with the applied action."""
    log = server.connect().history.export(name)
    assert_array_equal(log.steps, range(len(rows)))
    assert_array_equal(log.states[:, 0], [row[0] for row in rows])
    assert_array_equal(log.actions[:-1, 0], [row[1] for row in rows[:-1]])
    assert len(set(log.episodes)) == 1
    return log


def test_decision_has_the_optimal_gain(open_loop, server):
    decision = open_loop(server).step([2.0])
    assert decision["status"] == "ok"
    assert_allclose(decision["gain"], [[GAIN]])
    assert_allclose(decision["mean"], [-2 * GAIN])


def test_resumed_session_equals_an_uninterrupted_one(open_loop, server):
    uninterrupted = run_closed_loop(open_loop(server, "uninterrupted"), 12, [])
    first, resumed = open_loop(server, "resumed"), []
    run_closed_loop(first, 5, resumed)
    first.finish()
    assert run_closed_loop(open_loop(server, "resumed"), 7, resumed) == uninterrupted


def test_only_an_unnamed_session_is_closed_on_exit(open_loop, server, client, name):
    for session in ("kept", ""):
        loop = open_loop(server, session)
        loop.step([1.0])
        loop.finish()
    closed = {session.name == "kept": session.closed for session in client.sessions.list(name)}
    assert closed == {True: False, False: True}


def test_takeover_fences_the_old_client(open_loop, server, client, name):
    old = open_loop(server, "")
    rows = run_closed_loop(old, 3, [])
    new = open_loop(server, client.sessions.list(name)[0].name)
    run_closed_loop(new, 2, rows)
    with pytest.raises(SessionLostError, match="taken over"):
        old.step([99.0])
    with contextlib.suppress(SessionLostError):
        old.finish()  # This must not close the session, which the new client holds.
    assert_stored(server, name, run_closed_loop(new, 2, rows))


@pytest.mark.parametrize("durability", ["synced", "deferred"])
@pytest.mark.parametrize("new_client_steps", [0, 1, 5])
def test_local_steps_lost_to_a_takeover_are_an_error(
        open_loop, private_server, name, durability, new_client_steps):
    options = {"durability": durability}
    old = open_loop(private_server, options=options, deadline=DEADLINE)
    step_until_answered(old, [])
    private_server.stop()
    assert old.step([1.0])["status"] == "local"
    # On another port, so that the old client cannot reconnect first.
    with fpd.local(data=private_server.data) as other:
        new = other.session(make_spec(name, options=options), "loop")
        for _ in range(new_client_steps):
            new.step([2.0])
    private_server.start()
    with pytest.raises(SessionLostError, match="were not stored.*taken over"):
        old.finish()


def test_rejected_step_returns_an_action_and_ends_the_episode(open_loop, server, client, name):
    loop = open_loop(server, environment={"action_min": [-1], "action_max": [1]})
    loop.step([1.0])
    rejection = loop.step([1.0, 2.0])
    assert rejection["status"] == "refused" and "state" in rejection["error"]
    assert abs(rejection["action"][0]) <= 1
    assert loop.step([0.5])["step"] == 2
    log = client.history.export(name)
    assert list(log.steps) == [0, 2] and log.episodes[0] != log.episodes[1]
    assert np.isnan(log.actions).all()


def test_every_step_field_reaches_the_server(open_loop, server, client, name):
    loop = open_loop(server)
    loop.step([1.0])
    assert loop.step([None])["status"] == "sensor_fault"
    assert loop.step([1.0], applied=[0.25], mode="manual")["status"] == "manual"
    loop.step([1.0], setpoint=[4.0], preview=[[4.0], [5.0]], learn=False)
    loop.step([1.0], new_episode=True)
    log = client.history.export(name)
    assert np.isnan(log.states[1, 0]) and log.actions[1, 0] == 0.25
    assert log.setpoints[3, 0] == 4 and log.excluded[3]
    assert list(log.episodes - log.episodes[0]) == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("durability", ["synced", "deferred"])
def test_steps_are_retried_across_crashes_and_stored_once(open_loop, private_server, name,
                                                          durability):
    options = {"durability": durability, "strategy": "adaptive", "lags": 1}
    loop, rows = open_loop(private_server, options=options), []
    for _ in range(2):
        run_closed_loop(loop, 40, rows)
        private_server.kill()
        restart = threading.Timer(0.1, private_server.start)
        restart.start()
        run_closed_loop(loop, 1, rows)
        restart.join()
    run_closed_loop(loop, 40, rows)
    loop.finish()
    private_server.kill()  # finish() has synced the deferred steps too.
    private_server.start()
    assert "local" not in assert_stored(private_server, name, rows).statuses


@pytest.mark.parametrize("outage", ["crash", "hang"])
def test_outage_is_bridged_by_the_last_rule_and_reported(open_loop, private_server, name, outage):
    loop = open_loop(private_server, deadline=DEADLINE, coast=600)
    rows = step_until_answered(loop, [])
    if outage == "crash":
        private_server.kill()
    else:
        private_server.suspend()
    for state, action, status in run_closed_loop(loop, 3, rows)[-3:]:
        assert status == "local" and action == pytest.approx(-GAIN * state)
    if outage == "crash":
        private_server.start()
    else:
        private_server.resume()
    step_until_answered(loop, rows)
    loop.finish()
    assert "local" in assert_stored(private_server, name, rows).statuses


@pytest.mark.parametrize("environment, options", [
    ({"model": {"A": [[0.9]], "B": [[1]], "delay": 2}}, {}),
    ({}, {"strategy": "adaptive", "lags": 3}),
    ({"model": {"A": [[0.5, 1], [0, 0.1]], "B": [[0], [1]], "C": [[1, 0]], "noise": {"std": [1, 1]},
                "measurement_noise": {"std": [0.1]}}}, {})], ids=["delay", "lags", "filter"])
def test_local_rule_state_matches_the_servers(
        open_loop, private_server, name, environment, options):
    loop = open_loop(private_server, "loop", environment, options, deadline=DEADLINE, coast=600)
    step_until_answered(loop, run_closed_loop(loop, 20, []))
    private_server.kill()
    local = [loop.step([state]) for state in (1.0, -2.0, 0.5, 3.0)][-1]
    assert_allclose(local["action"], local["offset"] - np.dot(local["gain"], local["rule_state"]))
    private_server.start()
    loop.finish()
    server_decision = private_server.connect().sessions.get(name, "loop").latest
    assert server_decision.step == local["step"]
    assert_allclose(local["rule_state"], server_decision.rule_state, rtol=1e-6)


def test_local_filter_restarts_from_the_measurement_after_a_missing_one(
        open_loop, private_server):
    model = {"A": [[0.5]], "B": [[1]], "noise": {"std": [0.1]}, "measurement_noise": {"std": [1]}}
    loop = open_loop(private_server, "loop", {"model": model}, deadline=DEADLINE, coast=600)
    step_until_answered(loop, run_closed_loop(loop, 20, []))
    private_server.kill()
    loop.step([None])
    local = loop.step([40.0])
    assert_allclose(local["action"], local["offset"] - np.dot(local["gain"], [40.0]))


def test_local_decisions_respect_the_latest_limits(open_loop, private_server, name):
    limits = {"action_min": [-1], "action_max": [1], "action_max_change": [0.75],
              "state_min": [-50], "state_max": [50]}
    loop = open_loop(private_server, deadline=DEADLINE, coast=600)
    private_server.connect().apply(make_spec(name, limits))
    # The first reply names the new revision, and the client has fetched it by the second.
    for _ in range(2):
        while loop.step([0.0], applied=[0.0])["status"] != "ok":
            pass
    private_server.kill()

    def get_action(state, **fields):
        return loop.step([state], **fields)["action"][0]

    assert get_action(40.0, applied=[0.0]) == -0.75
    assert get_action(40.0) == -1
    assert get_action(None) == get_action(-60.0) == -1  # An invalid measurement holds the action.
    assert get_action(1.0, applied=[0.5], mode="manual") == 0.5
    assert get_action(40.0) == 0.5  # Returning to the rule after manual mode would cause a bump.


def test_safe_action_follows_the_local_control_timeout(open_loop, private_server):
    loop = open_loop(private_server, environment={"safe_action": [0.125]}, deadline=DEADLINE,
                     coast=DEADLINE / 2)
    step_until_answered(loop, [])
    private_server.kill()
    assert loop.step([1.0])["action"] == pytest.approx([-GAIN])
    time.sleep(DEADLINE)
    assert loop.step([1.0])["action"] == [0.125]


@pytest.mark.slow
@pytest.mark.parametrize("durability", ["synced", "deferred"])
def test_history_is_exact_after_random_crashes_and_hangs(
        open_loop, private_server, name, durability):
    """The deadline is so short that some responses race with its expiry."""
    def inject_faults():
        for pause, crash in zip(rng.uniform(0.05, 0.5, 16), rng.integers(2, size=16)):
            time.sleep(pause)
            private_server.kill() if crash else private_server.suspend()
            time.sleep(pause / 3)
            private_server.start() if crash else private_server.resume()

    rng, rows = np.random.default_rng(0), []
    loop = open_loop(private_server, options={"durability": durability}, deadline=0.0005)
    fault_thread = threading.Thread(target=inject_faults)
    fault_thread.start()
    try:
        while fault_thread.is_alive():
            run_closed_loop(loop, 1, rows)
    finally:
        fault_thread.join()
    loop.finish()
    assert "local" in assert_stored(private_server, name, rows).statuses
