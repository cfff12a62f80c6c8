"""The step stream as step.proto specifies it, without the client library."""

import math

import grpc
import pytest

import fpd
from fpd.v1 import step_pb2
from support.raw_grpc import RawGrpcClient
from support.specs import make_scalar_spec


class SessionStream:
    """A step stream whose steps are for the session "s" by default."""

    def __init__(self, raw_client, environment):
        self._stream = raw_client.open_step_stream(environment)

    def send_steps(self, *steps):
        return self._stream.send_request(step_pb2.StepRequest(steps=steps)).decisions

    def step(self, step, state, **fields):
        return self._stream.send_step(session="s", step=step, state=state, **fields)


@pytest.fixture
def open_stream(server, client, name):
    """Opens the session "s", and yields a factory of streams."""
    with client.session(make_scalar_spec(name, sample_time=1), "s", seed=1):
        pass
    with RawGrpcClient(server.address) as raw_client:
        yield lambda environment=name: SessionStream(raw_client, environment)


def test_repeated_step_is_idempotent(open_stream, client, name):
    stream = open_stream()
    first, latest = stream.step(0, [1]), stream.step(1, [2])
    assert stream.step(1, [2]) == latest
    older = stream.step(0, [1])
    assert (older.status, older.action) == (step_pb2.STATUS_ACKNOWLEDGED, first.action)
    assert "already used, with another state" in stream.step(1, [3]).error
    assert client.history.export(name).states.ravel().tolist() == [1, 2]


@pytest.mark.parametrize("fields, expected_error", [
    ({"state": [1, 2]}, "state: has size 2, but needs 1"),
    ({"state": [math.nan]}, "state[0]: is NaN"),
    ({"state": [math.inf]}, "state[0]: is infinity"),
    ({"state": [1e200]}, "state[0]: 1e+200 is beyond the limit"),
    ({"state": [1], "missing": [1]}, "missing: has index 1"),
    ({"state": [1], "applied": [math.nan]}, "applied[0]: is NaN"),
    ({"state": [1], "setpoint": [1, 1]}, "setpoint: has size 2"),
    ({"state": [1], "disturbances": [1]}, "disturbances: has size 1, but needs 0"),
    ({"state": [1], "preview": {"rows": 3, "columns": 1, "values": [1]}}, "preview: has 1 values"),
    ({"state": [1], "time": math.inf}, "time: must be finite"),
])
def test_invalid_step_is_rejected_by_field_and_stores_no_transition(open_stream, client, name,
                                                                    fields, expected_error):
    stream = open_stream()
    accepted, rejected = stream.step(0, [1]), stream.step(1, **fields)
    assert expected_error in rejected.error
    assert (rejected.status, rejected.action) == (step_pb2.STATUS_REFUSED, accepted.action)
    after = stream.step(1, [2])
    assert (after.status, after.gain) == (step_pb2.STATUS_OK, accepted.gain)
    log = client.history.export(name)
    assert log.states.ravel().tolist() == [1, 2] and log.episodes[0] != log.episodes[1]


@pytest.mark.parametrize("strategy", ["approximate", "adaptive"])
def test_invalid_step_affects_a_learner_as_a_gap_does(client, name, strategy):
    spec = make_scalar_spec(name)
    spec["environment"]["model"]["noise"] = {"std": [1]}
    with client.batch(spec, 2, strategy=strategy, seed=1) as batch:
        with_invalid_step, with_gap = batch.sessions
        for x in (1, -2, 3, 0.5):
            batch.step([[x], [x]], applied=[[-x / 3]] * 2)
        with pytest.raises(fpd.StepRefused):
            with_invalid_step.step([math.nan])
        with_gap.next_step += 1
        for x in (2, -1, 0.3):
            actual, expected = batch.step([[x], [x]], applied=[[0.1]] * 2)
            assert (actual.gain, actual.action) == (expected.gain, expected.action)


@pytest.mark.parametrize("step, fields", [
    (3, {"time": 2}), (2, {"time": 2, "new_episode": True}), (2, {"time": 3}), (2, {"time": 0})])
def test_every_kind_of_gap_starts_an_episode(open_stream, client, name, step, fields):
    stream = open_stream()
    stream.step(0, [1], time=0)
    stream.step(1, [2], time=1, applied=[0.25])
    stream.step(step, [3], **fields)
    log = client.history.export(name)
    assert log.episodes[0] == log.episodes[1] != log.episodes[2]
    assert log.actions[0] == 0.25


def test_unknown_session_is_rejected_within_the_stream(open_stream):
    unknown, known = open_stream().send_steps(step_pb2.Step(session="nobody", state=[1]),
                                              step_pb2.Step(session="s", state=[1]))
    assert "no session 'nobody'" in unknown.error and known.status == step_pb2.STATUS_OK


def test_unknown_environment_ends_the_stream(open_stream):
    with pytest.raises(grpc.RpcError, match="no environment 'nowhere'"):
        open_stream("nowhere").step(0, [1])


def test_second_stream_takes_over_and_fences_the_first(open_stream):
    first, second = open_stream(), open_stream()
    assert not first.step(0, [1]).error and not second.step(1, [1]).error
    assert "taken over" in first.step(2, [1]).error
    assert not second.step(2, [1]).error


def test_open_session_adopts_new_limits_and_keeps_its_model(client, name):
    with client.session(make_scalar_spec(name), action="mean") as session:
        before = session.step([10])
        client.apply(make_scalar_spec(name, a=0.1, action_min=[-1]))
        after = session.step([10])
    assert before.action < -1
    assert (after.action, after.gain, after.revision) == (pytest.approx(-1), before.gain, 2)
