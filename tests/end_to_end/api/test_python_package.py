"""The Python package's generated files, its version and its coverage of the API."""

import contextlib
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import fpd
from support.paths import REPOSITORY_ROOT
from support.raw_grpc import METHODS
from support.specs import make_scalar_spec


class RecordingProxy(grpc.GenericRpcHandler):
    """Forwards calls to `channel`, and records each method for which a response came back."""

    def __init__(self, channel):
        self.answered_methods = set()
        self._channel = channel

    def service(self, call_details):
        def forward(requests, context):
            metadata = [item for item in call_details.invocation_metadata
                        if item.key == "fpd-environment"]
            stub = self._channel.stream_stream(call_details.method)
            responses = stub(requests, metadata=metadata)
            context.add_callback(responses.cancel)
            try:
                for response in responses:
                    self.answered_methods.add(call_details.method.rpartition("/")[2])
                    yield response
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(forward)


@pytest.fixture
def proxy(private_server):
    """A RecordingProxy in front of a private server, listening on its `address`."""
    with grpc.insecure_channel(private_server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        proxy = RecordingProxy(channel)
        listener = grpc.server(ThreadPoolExecutor(8), handlers=[proxy])
        proxy.address = f"127.0.0.1:{listener.add_insecure_port('127.0.0.1:0')}"
        listener.start()
        yield proxy
        listener.stop(grace=None).wait()


def check_session_calls(client, spec):
    assert client.read_spec(spec).environment.states == ["x"]
    assert client.apply(spec).environment_changed
    assert client.environments.get("plant").revision == 1
    assert [environment.name for environment in client.environments.list()] == ["plant"]
    # The Riccati equation p = 1 + 0.81 p - (0.45 p)² / (1 + 0.25 p) is p² - 0.24 p - 4 = 0.
    p = 0.12 + np.sqrt(0.12 ** 2 + 4)
    gain = 0.45 * p / (1 + 0.25 * p)
    assert client.design(spec).gain.item() == pytest.approx(gain)
    with client.session(spec, "loop", action="mean") as session:
        assert session.step([2]).action.item() == pytest.approx(-2 * gain)
        assert session.switch_ideal("default", 1).pinned
        assert client.sessions.get("plant", "loop").session.next_step == 1
        session.close()
    assert [(item.name, item.closed) for item in client.sessions.list("plant")] == [("loop", True)]


def check_history_calls(client):
    """Leaves a log of x' = 0.9 x + 0.5 u under u = -0.4 x + noise."""
    client.history.delete("plant", "loop")
    rng, states, actions = np.random.default_rng(0), [0.0], []
    for _ in range(500):
        actions.append(-0.4 * states[-1] + rng.normal())
        states.append(0.9 * states[-1] + 0.5 * actions[-1] + rng.normal(0, 0.001))
    assert client.history.add("plant", states[:-1], actions, name="log").rows_stored == 500
    assert [source.name for source in client.history.sources("plant")] == ["log"]
    assert client.history.export("plant").states.ravel().tolist() == states[:-1]
    assert client.history.exclude("plant", "log", to_step=9) == 10
    assert client.history.identify("plant").steady_gains.item() == pytest.approx(5, rel=0.01)


def check_ideal_calls(client):
    ideal = {"name": "tight", "state": {"precision": [3]}, "action": {"precision": [1]}}
    assert client.ideals.publish("plant", ideal).version == 1
    assert client.ideals.get("plant", "tight").state.precision.item() == 3
    with contextlib.closing(client.ideals.watch("plant", "tight")) as versions:
        assert next(versions).version == 1
    pool = client.ideals.merge("plant", "pool", ["default", "tight"])
    assert pool.state.precision.item() == pytest.approx(2)
    learned = client.ideals.learn("plant", "learned")
    assert learned.action.feedback.item() == pytest.approx(-0.4, abs=0.15)
    client.ideals.delete("plant", "tight")
    assert {ideal.name for ideal in client.ideals.list("plant")} == {"default", "learned", "pool"}


def check_maintenance_calls(client, backup_path):
    client.history.backup(backup_path)
    client.environments.delete("plant", force=True)
    assert client.environments.list() == []
    assert client.history.restore(backup_path) == ["plant"]
    assert client.history.prune("plant", time.time() + 60) == 500


def test_generated_messages_match_the_protos():
    subprocess.run([sys.executable, REPOSITORY_ROOT / "client/python/generate.py", "--check"],
                   check=True)


def test_client_calls_every_rpc_and_returns_its_result(proxy, tmp_path):
    with fpd.connect(proxy.address) as client:
        check_session_calls(client, make_scalar_spec("plant"))
        check_history_calls(client)
        check_ideal_calls(client)
        check_maintenance_calls(client, tmp_path / "backup.db")
    assert METHODS.keys() - proxy.answered_methods == set()


def test_package_version_equals_program_version(cli):
    assert cli("--version").stdout.split()[-1] == fpd.__version__


def test_proto_passes_buf_lint():
    if not shutil.which("buf"):
        pytest.skip("buf is not on the PATH; conda-forge has it")
    subprocess.run(["buf", "lint"], cwd=REPOSITORY_ROOT / "proto", check=True)
