"""Real servers behind a real HAProxy, with the configuration that docker/kubernetes ships."""

import contextlib
import os
import shutil
import socket
import subprocess

import pytest

import fpd
from support.paths import REPOSITORY_ROOT
from support.polling import wait_until
from support.raw_grpc import RawGrpcClient, make_request
from support.servers import Secrets
from support.workload import BackgroundRunner, PlantGroup, make_options, make_spec


class Cluster(contextlib.ExitStack):
    def __init__(self, directory, start_server):
        super().__init__()
        self.secrets = Secrets(directory / "secrets")
        self.servers, self.placement = {}, {"unused": "fpd-0"}
        self._routing_directory = directory / "routing"
        self._start_server = start_server
        self._routing_directory.mkdir()
        for file in ("haproxy.cfg", "proxy.sh"):
            shutil.copy(REPOSITORY_ROOT / "docker/kubernetes/spread" / file,
                        self._routing_directory)
        self.assign_replicas({})

    def get_flags(self, replica):
        return [*self.secrets.flags, "--map", self._routing_directory / "environments.map",
                "--replica", replica]

    def add_replica(self):
        name = f"fpd-{len(self.servers)}"
        self.servers[name] = self._start_server(*self.get_flags(name))
        lines = {name: f"    server {name} {server.address}\n"
                 for name, server in self.servers.items()}
        self._write_atomically("replicas.cfg",
                               "".join(f"backend {name}\n{line}" for name, line in lines.items()) +
                               "backend any\n    balance first\n    option redispatch 1\n" +
                               "".join(lines.values()))

    def assign_replicas(self, placement):
        self.placement |= placement
        self._write_atomically(
            "environments.map",
            "".join(f"{name} {replica}\n" for name, replica in self.placement.items()))

    def start_proxy(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        variables = {"PATH": os.environ["PATH"] + ":/usr/sbin", "FPD_LISTEN": self.address,
                     "FPD_SECRETS": self.secrets.directory}
        proxy = self.enter_context(
            subprocess.Popen(["bash", self._routing_directory / "proxy.sh"], env=variables))
        self.callback(proxy.terminate)
        self.wait_for_route("unused")

    def wait_for_route(self, environment):
        """Returns once the proxy has read the map, and routes the environment to its replica."""
        wait_until(lambda: self.probe_environment(self.address, environment)[0] in
                   ("OK", "NOT_FOUND"))

    def probe_environment(self, address, environment):
        with RawGrpcClient(address, self.secrets.admin_token, self.secrets.ca,
                           environment_header=environment) as raw_client:
            return raw_client.get_call_status(
                "GetEnvironment", make_request("GetEnvironment", environment=environment))

    def connect(self, replica=None):
        """Connects through the proxy, unless a replica is named."""
        address = self.servers[replica].address if replica else self.address
        return self.enter_context(fpd.connect(address, token=self.secrets.admin_token,
                                              ca=self.secrets.ca))

    def open_group(self, environment):
        self.wait_for_route(environment)
        return PlantGroup(self.connect(), make_spec(environment),
                          make_options(1) + make_options(3, durability="deferred")[1:])

    def check_placement(self):
        for replica in self.servers:
            stored = {item.name for item in self.connect(replica).environments.list()}
            expected = {name for name, assigned in self.placement.items() if assigned == replica}
            assert stored == expected - {"unused"}

    def _write_atomically(self, name, text):
        (self._routing_directory / "next").write_text(text)
        (self._routing_directory / "next").replace(self._routing_directory / name)


@pytest.fixture
def cluster(tmp_path, start_server):
    with Cluster(tmp_path, start_server) as cluster:
        for _ in range(3):
            cluster.add_replica()
        cluster.assign_replicas({f"line-{i:02}": f"fpd-{i % 3}" for i in range(12)})
        cluster.start_proxy()
        yield cluster


def test_twelve_environments_keep_running_through_a_kill_and_a_new_replica(cluster):
    groups = [cluster.open_group(f"line-{i:02}") for i in range(12)]
    with BackgroundRunner(groups, interval_seconds=0.03) as runner:
        runner.wait_for_steps(groups)
        cluster.servers["fpd-1"].kill()
        runner.wait_for_steps(
            [group for group in groups if cluster.placement[group.environment] != "fpd-1"], 10)
        cluster.servers["fpd-1"].start(*cluster.get_flags("fpd-1"))
        runner.wait_for_steps(groups)

        cluster.add_replica()
        cluster.assign_replicas({"line-12": "fpd-3"})
        groups.append(cluster.open_group("line-12"))
        runner.add_group(groups[-1])
        runner.wait_for_steps(groups, 10)

    client = cluster.connect()
    for group in groups:
        group.check_history(client)
    cluster.check_placement()


def test_environment_migrates_while_its_plants_wait(cluster, tmp_path):
    group = cluster.open_group("line-00")
    old, new = cluster.connect("fpd-0"), cluster.connect("fpd-2")
    with BackgroundRunner([group], interval_seconds=0.01) as runner:
        runner.wait_for_steps([group], 10)
        cluster.assign_replicas({"line-00": "moving"})
        old.history.backup(tmp_path / "backup", "line-00")
        new.history.restore(tmp_path / "backup", "line-00")
        cluster.assign_replicas({"line-00": "fpd-2"})
        runner.wait_for_steps([group], 10)
        old.environments.delete("line-00", force=True)
        runner.wait_for_steps([group])
    group.check_history(cluster.connect())
    assert [[item.name for item in client.environments.list()] for client in (old, new)] == [
        [], ["line-00"]]


def test_call_at_the_wrong_replica_creates_no_second_copy(cluster):
    with pytest.raises(fpd.FailedPrecondition, match="belongs to replica fpd-1"):
        cluster.connect("fpd-0").session(make_spec("line-01"))
    with pytest.raises(fpd.FailedPrecondition, match="add it to the placement map"):
        cluster.connect().apply(make_spec("unlisted"))
    parsed_spec = cluster.connect().read_spec(make_spec("line-01")).message
    secrets = cluster.secrets
    for header in (None, "line-00"):
        with RawGrpcClient(cluster.address, secrets.admin_token, secrets.ca,
                           environment_header=header) as raw_client:
            assert raw_client.get_call_status(
                "OpenSession", make_request("OpenSession", spec=parsed_spec))[0] != "OK"
    assert not any(cluster.connect(replica).environments.list() for replica in cluster.servers)
