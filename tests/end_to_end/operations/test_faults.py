"""Duplicate servers, takeovers, signals, full disks and network partitions."""

import contextlib
import json
import os
import resource
import signal
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import fpd
from support.polling import TIMEOUT_SECONDS, wait_until
from support.raw_grpc import RawGrpcClient, make_request, stall_request_streams
from support.servers import run_server_command
from support.workload import BackgroundRunner, PlantGroup, make_options, make_spec


def get_startup_error(data, *flags):
    result = run_server_command("--data", data, *flags,
                                env={**os.environ, "FPD_LISTEN": "127.0.0.1:0"})
    assert result.returncode == 1 and "listening" not in result.stdout
    return result.stderr


def is_healthy(server):
    return run_server_command("health", "--listen", server.address).returncode == 0


def test_second_server_cannot_use_the_same_data_or_port(start_server, tmp_path):
    server = start_server("--http", "127.0.0.1:0")
    session = server.connect().session(make_spec("tank"))
    http = server.dashboard.split("/")[2]
    assert str(server.data) in (message := get_startup_error(server.data)) and "another" in message
    for flag, address in (("--listen", server.address), ("--http", http)):
        assert address.split(":")[1] in (message := get_startup_error(tmp_path, flag, address))
        assert "in use" in message
    assert session.step([1, 0]).status == "ok"


def test_newer_or_corrupt_database_is_rejected_and_left_unchanged(private_server):
    private_server.stop()
    [file] = private_server.data.glob("*.db")
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 1000")
    for expected_error, content in (("newer", file.read_bytes()),
                                    ("corrupt", b"not a database" * 1000)):
        file.write_bytes(content)
        message = get_startup_error(private_server.data)
        assert str(file) in message and expected_error in message
        assert file.read_bytes() == content


def test_second_connection_takes_over_and_fences_the_first(private_server):
    first = private_server.connect().session(make_spec("tank"), "one")
    decision = first.step([1, 0])
    second = private_server.connect().session(make_spec("tank"), "one")
    assert second.resumed and second.latest.action.tolist() == decision.action.tolist()
    assert second.step([2, 0]).step == 1
    with pytest.raises(fpd.Aborted, match="taken over"):
        first.step([3, 0])

    # Reconnecting first after a crash does not restore the old lease.
    private_server.kill()
    private_server.start()
    with pytest.raises(fpd.Aborted, match="taken over"):
        first.step([3, 0])
    second.step([4, 0])
    assert private_server.connect().history.export("tank").states[:, 0].tolist() == [1, 2, 4]


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_signal_stores_acknowledged_steps_without_waiting_for_clients(start_server, signal_number):
    server = start_server("--http", "127.0.0.1:0")
    server.connect().session(make_spec("tank"), "one", durability="deferred")
    host, port = server.dashboard.split("/")[2].split(":")
    rows = make_request("Import", environment="tank", rows={"states": [1, 2], "actions": [3]})
    with (RawGrpcClient(server.address) as raw_client, socket.create_connection((host, port)),
          stall_request_streams() as make_stalled_stream):
        watch = make_request("WatchIdeal", environment="tank", name="steady")
        calls = [
            raw_client.start_call("Import", make_stalled_stream(rows)),
            raw_client.start_call("WatchIdeal", [watch])]
        next(calls[1])
        stream = raw_client.open_step_stream("tank")
        for step in range(20):
            assert not stream.send_step(session="one", step=step, state=[1, 0]).error
        server.process.send_signal(signal_number)
        assert server.process.wait(TIMEOUT_SECONDS / 4) == 0
        assert [call.code().name for call in (*calls, stream.responses)] == ["UNAVAILABLE"] * 3

    server.start()
    assert server.connect().environments.steps("tank") == 20


def test_plants_keep_running_through_a_restart(private_server):
    groups = [
        PlantGroup(private_server.connect(), make_spec(mode), make_options(3, durability=mode))
        for mode in ("synced", "deferred")]
    with BackgroundRunner(groups) as runner:
        runner.wait_for_steps(groups)
        assert private_server.stop() == 0
        private_server.start()
        runner.wait_for_steps(groups)
    for group in groups:
        group.check_history(private_server.connect())


def test_full_disk_fails_the_health_check_until_it_recovers(private_server):
    client = private_server.connect()
    session = client.session(make_spec("tank"), "one")
    session.step([1, 0])
    assert is_healthy(private_server)

    pid = private_server.process.pid
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    with pytest.raises(fpd.StepRefused, match="disk") as rejection:
        session.step([2, 0])
    assert rejection.value.code == "UNAVAILABLE" and rejection.value.decision.action.size == 1
    wait_until(lambda: not is_healthy(private_server))
    assert client.environments.steps("tank") == 1

    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
    wait_until(lambda: is_healthy(private_server))
    session.step([3, 0])
    log = client.history.export("tank")
    assert log.states[:, 0].tolist() == [1, 3] and log.episodes[0] != log.episodes[1]


class TcpProxy(contextlib.AbstractContextManager):
    """Forwards to a server. After drop_traffic(), existing connections stay open and lose data."""

    def __init__(self, server):
        self._server = tuple(server.address.split(":"))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets, self._blackholed, self._closed = [], set(), set()
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def __exit__(self, *error):
        for connection in (self._listener, *self._sockets):
            with connection, contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def drop_traffic(self):
        self._blackholed = set(self._sockets)

    def are_dropped_connections_closed(self):
        return self._blackholed <= self._closed

    def _accept_connections(self):
        with contextlib.suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(self._server)
                self._sockets += ends
                for direction in (ends, ends[::-1]):
                    threading.Thread(target=self._forward_bytes, args=direction,
                                     daemon=True).start()

    def _forward_bytes(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._blackholed:
                    sink.sendall(data)
        self._closed.add(source)


@pytest.mark.slow
def test_both_ends_detect_a_silently_dropped_connection(private_server, tmp_path):
    file = tmp_path / "tank.json"
    with TcpProxy(private_server) as proxy, fpd.connect(proxy.address) as client:
        session = client.session(make_spec("tank"))
        file.write_text(json.dumps({"environment": {"name": "tank"}, "ideal": {"name": "steady"}}))
        with private_server.cli.start("run", file, env={"FPD_SERVER": proxy.address}) as process:
            def step_cli():
                print('{"state": [1, 0]}', file=process.stdin)
                return json.loads(process.stdout.readline())["step"]

            step_functions = [step_cli, lambda: session.step([1, 0]).step]
            assert [step() for step in step_functions] == [0, 0]
            proxy.drop_traffic()
            executor = ThreadPoolExecutor()
            try:
                steps = executor.map(lambda step: step(), step_functions, timeout=TIMEOUT_SECONDS)
                assert list(steps) == [1, 1]
                wait_until(proxy.are_dropped_connections_closed)
            finally:
                process.kill()
    assert private_server.connect().environments.steps("tank") == 4
