"""Input beyond a limit in docs/reference/specs.md is rejected by name, before it is processed."""

import pytest

from support.raw_grpc import RawGrpcClient, make_request
from support.workload import make_spec

MAX_PREVIEW_ROWS = 2000
MAX_STEPS_PER_REQUEST = 10_000


def make_names(prefix, count):
    return [f"{prefix}{i}" for i in range(count)]


def make_matrix(rows, columns=1):
    return {"rows": rows, "columns": columns, "values": range(rows * columns)}


def make_minimal_spec(**fields):
    return {"environment": {"states": ["x"], "actions": ["a"], **fields}}


# Each entry has the field that the error names, its limit, and a spec in which it has size n.
SPEC_LIMITS = {
    "states": ("states", 500, lambda n: make_minimal_spec(states=make_names("x", n))),
    "actions": ("actions", 200, lambda n: make_minimal_spec(actions=make_names("a", n))),
    "disturbances": ("disturbances", 100,
                     lambda n: make_minimal_spec(disturbances=make_names("d", n))),
    "choices": ("action_choices", 1024, lambda n: make_minimal_spec(action_choices=make_matrix(n))),
    "signal name": ("states", 128, lambda n: make_minimal_spec(states=["x" * n])),
    "environment name": ("name", 64, lambda n: make_minimal_spec(name="e" * n)),
    "description": ("description", 4096, lambda n: make_minimal_spec(description="d" * n)),
    "horizon": ("horizon", 10_000, lambda n: {**make_minimal_spec(), "session": {"horizon": n}}),
    "lags": ("lags", 40, lambda n: {**make_minimal_spec(), "session": {"lags": n}}),
    "sources": ("sources", 1000,
                lambda n: {**make_minimal_spec(), "session": {"sources": make_names("s", n)}}),
    "parents": ("parents", 1000,
                lambda n: {**make_minimal_spec(), "ideal": {"parents": [{"name": "p"}] * n}}),
}


@pytest.fixture
def raw_client(server):
    with RawGrpcClient(server.address) as raw_client:
        yield raw_client


@pytest.mark.parametrize("case", SPEC_LIMITS)
@pytest.mark.parametrize("factor", [1, 100])
def test_spec_beyond_a_limit_is_rejected(raw_client, name, case, factor):
    field, limit, make_oversized_spec = SPEC_LIMITS[case]
    request = make_request("OpenSession", spec=make_oversized_spec(limit * factor + 1))
    request.spec.environment.name = request.spec.environment.name or name
    request.spec.ideal.name = "steady"
    for distribution in (request.spec.ideal.state, request.spec.ideal.action):
        distribution.std.rows = distribution.std.columns = 1
        distribution.std.values.append(1)
    code, message = raw_client.get_call_status("OpenSession", request)
    assert code == "INVALID_ARGUMENT" and field in message and str(limit) in message
    assert len(message) < 500


@pytest.mark.parametrize("field, model", [
    ("delay", {"delay": 4_000_000_000}),
    ("A", {"a": {"rows": 4_000_000_000, "columns": 4_000_000_000, "values": [1]}}),
    ("A", {"a": {"rows": 65_536, "columns": 65_536}}),
    ("B", {"b": {"rows": 1, "columns": 1, "values": [1e101]}})])
def test_model_with_an_excessive_declared_size_is_rejected(raw_client, name, field, model):
    model = {"a": make_matrix(1), "b": make_matrix(1), **model}
    request = make_request("Apply", spec=make_minimal_spec(name=name, model=model))
    code, message = raw_client.get_call_status("Apply", request)
    assert code == "INVALID_ARGUMENT" and field in message


@pytest.mark.parametrize("spec_text", [
    "environment: " + "[" * 1_000_000, '{"environment":' * 100_000,
    "environment:\n  states: &a0 [x, x]\n" + "".join(
        f"  k{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)),
    "environment: &self {model: *self}"], ids=["lists", "objects", "aliases", "cycle"])
def test_unbounded_nesting_or_alias_expansion_is_rejected(raw_client, spec_text):
    request = make_request("ReadSpec", text=spec_text)
    assert raw_client.get_call_status("ReadSpec", request)[0] == "INVALID_ARGUMENT"


def test_step_beyond_a_limit_is_rejected_without_side_effects(raw_client, client, name):
    client.session(make_spec(name), "one")
    stream = raw_client.open_step_stream(name)
    for field, fields in (("preview", {"preview": make_matrix(MAX_PREVIEW_ROWS + 1, 2)}),
                          ("state", {"state": [0] * 100_000}), ("state", {"state": [1e101, 0]}),
                          ("missing", {"missing": [4_000_000_000]}),
                          ("step", {"step": 2**63 - 1}), ("step", {"step": -2**63}),
                          ("session", {"session": "s" * 100_000})):
        error = stream.send_step(**{"session": "one", "state": [1, 0], **fields}).error
        assert field in error and len(error) < 500
    assert not stream.send_step(session="one", state=[1, 0]).error

    oversized_request = make_request("Step", environment=name, steps=[
        {"session": "one", "step": i + 1, "state": [1, 0]}
        for i in range(MAX_STEPS_PER_REQUEST + 1)])
    code, message = raw_client.get_call_status("Step", oversized_request)
    assert code == "INVALID_ARGUMENT" and str(MAX_STEPS_PER_REQUEST) in message
    assert client.environments.steps(name) == 1


@pytest.mark.parametrize("method", ["ReadSpec", "Step", "Import"])
def test_oversized_or_malformed_message_is_rejected(raw_client, client, method):
    assert raw_client.get_call_status(method, bytes(40 << 20))[0] == "RESOURCE_EXHAUSTED"
    assert raw_client.get_call_status(method, b"\xff" * 100)[0] != "OK"
    assert client.healthy()


@pytest.mark.parametrize(
    "special_name", ["x'; DROP TABLE sources; --", "../../up", '=1+1,"q"', "%s{}{0}", "näme ✓"])
def test_special_characters_in_a_name_are_not_interpreted(private_server, special_name):
    client = private_server.connect()
    files = sorted(private_server.data.rglob("*"))
    with client.session(make_spec("tank"), special_name) as session:
        session.step([1, 0])
    assert [session.name for session in client.sessions.list("tank")] == [special_name]
    assert client.history.export("tank", special_name).sources.tolist() == [special_name]
    assert sorted(private_server.data.rglob("*")) == files
