"""Environments and ideals: validation, revisions and persistence."""

import math
import os
import re
import shutil
import subprocess

import pytest

import fpd
from support.paths import REPOSITORY_ROOT
from support.specs import make_helicopter_spec, make_scalar_spec


def set_field(spec, path, value):
    *parents, key = path.split(".")
    node = spec
    for parent in parents:
        node = node.setdefault(parent, {})
    node[key] = value
    return spec


@pytest.mark.parametrize("path, value, expected_error", [
    ("environment.name", "my plant", "and '.', but is 'my plant'"),
    ("environment.model.A", [[1, 2]], "environment.model.A: has size"),
    ("environment.model.B", [[math.nan]], "environment.model.B[0]: is NaN"),
    ("environment.states", ["u"], "two signals are named 'u'"),
    ("environment.sample_time", 0, "environment.sample_time"),
    ("environment.action_max_change", [0], "action_max_change: must be positive"),
    ("environment.safe_action", [1, 2], "environment.safe_action: has size 2"),
    ("environment.stats", ["x"], "stats: unknown key"),
    ("ideal.state.mean", [math.inf], "ideal.state.mean[0]: is infinity"),
    ("ideal.state.std", [1], "exactly one of std, covariance and precision"),
    ("ideal.action.precision", [0], "ideal.action.precision"),
    ("session.strategy", "exakt", "exakt"),
    ("session.horizon", 0, "session.horizon"),
    ("session.lags", 3, "session.lags: is not supported by the exact strategy"),
])
def test_invalid_spec_is_rejected_by_field_and_changes_nothing(client, name, path, value,
                                                               expected_error):
    gain = client.design(make_scalar_spec(name)).gain
    with pytest.raises(fpd.InvalidArgument, match=re.escape(expected_error)):
        client.design(set_field(make_scalar_spec(name), path, value))
    assert client.environments.get(name).revision == 1
    assert client.design({"environment": {"name": name}, "ideal": {"name": "default"}}).gain == gain


def test_unused_environment_can_change_its_sample_time_and_keep_its_ideal(client, name):
    spec = set_field(make_scalar_spec(name), "ideal.name", "calm")
    client.apply(spec)
    with client.session(set_field(spec, "environment.sample_time", 2)) as session:
        assert session.step([1]).ideal_version == 1
        client.apply(set_field(spec, "ideal.action.precision", [5]))
        assert session.step([1]).ideal_version == 2


def test_not_found_errors_name_the_missing_object(client, name):
    client.apply(make_scalar_spec(name))
    with pytest.raises(fpd.NotFound, match="no environment 'nowhere'"):
        client.design({"environment": {"name": "nowhere"}, "ideal": {"name": "default"}})
    with pytest.raises(fpd.NotFound, match="no ideal 'other'"):
        client.design({"environment": {"name": name}, "ideal": {"name": "other"}})
    with pytest.raises(fpd.NotFound, match="no session or import 'log'"):
        client.design(make_scalar_spec(name), strategy="adaptive", sources=["log"])


def test_apply_is_idempotent(client, name):
    results = [client.apply(make_helicopter_spec(name)) for _ in range(2)]
    assert [(result.environment_changed, result.ideal_changed) for result in results] == [
        (True, True), (False, False)]


def test_signals_are_immutable_once_there_is_history(client, name):
    client.apply(make_scalar_spec(name, states=["y"]))
    client.apply(make_scalar_spec(name))
    client.history.add(name, [[1], [2]], [[3], [4]])
    for change in ({"states": ["y"]}, {"sample_time": 2}):
        with pytest.raises(fpd.FailedPrecondition, match=f"environment.{[*change][0]}: cannot"):
            client.apply(make_scalar_spec(name, **change))
    with pytest.raises(fpd.FailedPrecondition, match="has history"):
        client.environments.delete(name)


@pytest.mark.parametrize("stop_method", ["stop", "kill"])
def test_catalog_and_history_survive_a_restart(private_server, stop_method):
    client = private_server.connect()
    with client.session(make_helicopter_spec("h"), "s") as session:
        session.step_many([[0.1 * i, 0, -0.5, 1] for i in range(5)])
    client.history.add("h", [[1, 2, 3, 4]] * 3, [[5, 6]] * 3)
    client.ideals.merge("h", "copy", ["hover"], description="A pool of one")

    def read_contents():
        return [str(result) for result in (
            client.environments.get("h").to_dict(), client.ideals.get("h", "copy").to_dict(),
            client.sessions.get("h", "s").to_dict(), client.history.export("h").columns())]

    before = read_contents()
    getattr(private_server, stop_method)()
    private_server.start()
    assert client.healthy() and read_contents() == before


def test_documented_grpcurl_commands_open_and_step_a_session(server):
    path = os.pathsep.join([f"{os.environ.get('FPD_PEERS', REPOSITORY_ROOT / 'build/peers')}/bin",
                            *os.get_exec_path()])
    if not shutil.which("grpcurl", path=path):
        pytest.skip("grpcurl is not installed; ./dev bench installs it")
    manual = (REPOSITORY_ROOT / "docs/reference/api.md").read_text()
    script = "\n".join(re.findall(r"```sh\n(.*?)```", manual, re.S))
    output = subprocess.check_output(
        ["bash", "-ec", script.replace("127.0.0.1:50051", server.address)], env={"PATH": path},
        text=True)
    assert "fpd.v1.SessionService" in output and "SERVING" in output
    assert output.count('"STATUS_OK"') == 2
