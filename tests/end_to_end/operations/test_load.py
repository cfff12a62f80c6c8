"""Memory stays bounded, and a misbehaving client delays only itself."""

import itertools
import re
import socket
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from support.polling import wait_until
from support.raw_grpc import RawGrpcClient, make_request, stall_request_streams
from support.workload import make_options, make_spec

# A fixed HTTP/2 flow-control window, which fills quickly when the client does not read.
FIXED_WINDOW_OPTIONS = [("grpc.http2.bdp_probe", 0)]


def get_resident_megabytes(server):
    """Returns anonymous resident memory. File-backed pages, which are reclaimable, do not count."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024


def check_memory_growth(label, samples, max_growth):
    """Caches fill in the first half. From then on the peak may grow by `max_growth` megabytes."""
    print(f"{label}: MB at each tenth:", *(f"{size:.1f}" for size in samples))
    assert max(samples[5:]) - max(samples[:5]) < max_growth


@pytest.mark.parametrize("step_count", [200_000, pytest.param(10_000_000, marks=pytest.mark.slow)])
def test_memory_is_bounded_over_steps(private_server, step_count):
    client = private_server.connect()
    for i, options in enumerate(make_options(3) + [{"durability": "deferred"}] * 17):
        client.session(make_spec("tank"), f"plant-{i}", **options)
    rng = np.random.default_rng(0)
    request = make_request("Step", steps=[
        {"session": f"plant-{i}", "state": rng.normal(size=2), "applied": rng.normal(size=1)}
        for _ in range(50) for i in range(20)])
    numbered = [(step, i // 20) for i, step in enumerate(request.steps)]

    samples, first_steps = [], itertools.count(0, 50)
    with RawGrpcClient(private_server.address) as raw_client:
        stream = raw_client.open_step_stream("tank", parse=False, timeout=None)
        for _ in range(10):
            for first in itertools.islice(first_steps, step_count // 10 // len(numbered)):
                for step, offset in numbered:
                    step.step = first + offset
                stream.send_request(request)
            samples.append(get_resident_megabytes(private_server))
    wait_until(lambda: client.environments.steps("tank") == step_count)
    check_memory_growth(f"{step_count} steps", samples, max_growth=8)


def abandon_sessions(server, session_numbers):
    """Opens sessions, steps each once, and drops their connections, with 100 sessions on each."""
    parsed_spec = server.connect().read_spec(make_spec("tank"), seed=1).message

    def abandon_batch(names):
        with RawGrpcClient(server.address) as raw_client:
            for name in names:
                raw_client.call("OpenSession", spec=parsed_spec, session=name)
            raw_client.open_step_stream("tank").send_request(
                make_request("Step", steps=[{"session": name, "state": [1, 0]} for name in names]))

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(abandon_batch, session_numbers.astype(str).reshape(-1, 100).tolist()))


@pytest.mark.slow
def test_memory_is_bounded_over_abandoned_sessions(private_server):
    samples = []
    for tenth in np.split(np.arange(100_000), 10):
        abandon_sessions(private_server, tenth)
        samples.append(get_resident_megabytes(private_server))
    check_memory_growth("100,000 abandoned sessions", samples, max_growth=8)


def test_abandoned_sessions_are_evicted_and_reloaded(start_server):
    server = start_server("--http", "127.0.0.1:0")
    abandon_sessions(server, np.arange(1200))

    def count_loaded_sessions():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                server.dashboard.rstrip("/") + "/metrics") as page:
            return float(re.search(r"^fpd_sessions\w* (\S+)", page.read().decode(), re.M)[1])

    wait_until(lambda: count_loaded_sessions() == 1000)
    with RawGrpcClient(server.address) as raw_client:
        decisions = raw_client.open_step_stream("tank").send_request(make_request("Step", steps=[
            {"session": str(i), "step": 1, "state": [2, 0]} for i in range(1200)])).decisions
    # All have one seed, so reloaded and resident sessions must give the same action.
    [(error, _)] = {(decision.error, *decision.action) for decision in decisions}
    assert not error


def check_others_are_served(server):
    """Makes calls that need the thread pool, the writer and a reader, on a new connection."""
    with RawGrpcClient(server.address) as raw_client:
        parsed_spec = server.connect().read_spec(make_spec("bystander")).message
        name = raw_client.call("OpenSession", spec=parsed_spec).session.name
        stream = raw_client.open_step_stream("bystander")
        for first in range(0, 500, 100):
            decisions = stream.send_request(make_request("Step", steps=[
                {"session": name, "step": first + i, "state": [1, 0]} for i in range(100)]))
            assert not any(decision.error for decision in decisions.decisions)
        assert list(
            raw_client.start_call("Export", [make_request("Export", environment="bystander")]))
        raw_client.call("CloseSession", environment="bystander", session=name)


def test_client_that_never_reads_gets_backpressure(private_server):
    client = private_server.connect()
    client.session(make_spec("tank"), "flood", durability="deferred")
    before = get_resident_megabytes(private_server)
    max_steps = 1_000_000
    flood = (make_request("Step", environment="tank", steps=[
        {"session": "flood", "step": first + i, "state": [1, 0]} for i in range(100)])
        for first in range(0, max_steps, 100))

    def get_stalled_step():
        next_step = client.sessions.get("tank", "flood").session.next_step
        time.sleep(0.3)
        return next_step == client.sessions.get("tank", "flood").session.next_step and next_step

    with RawGrpcClient(private_server.address, options=FIXED_WINDOW_OPTIONS) as raw_client:
        responses = raw_client.start_call("Step", flood)
        check_others_are_served(private_server)
        next_step = wait_until(get_stalled_step)
        assert next_step < max_steps / 10 and get_resident_megabytes(private_server) - before < 64
        answered_steps = (decision.step for response in responses
                          for decision in response.decisions)
        step_count = next_step + 1000
        assert list(itertools.islice(answered_steps, step_count)) == list(range(step_count))


@pytest.mark.parametrize("count", [100, pytest.param(5100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("method", ["Export", "Backup", "WatchIdeal", "Import", "Restore", "Step",
                                    "reflection"])
def test_stalled_calls_do_not_block_other_clients(private_server, method, count):
    client = private_server.connect()
    client.apply(make_spec("tank"))
    rows = np.random.default_rng(0).normal(size=(20_000, 3))
    client.history.add("tank", rows[:, :2], rows[:, 2:])

    with (RawGrpcClient(private_server.address, options=FIXED_WINDOW_OPTIONS) as raw_client,
          stall_request_streams() as make_stalled_stream):
        def start_stalled_call():
            if method == "reflection":
                return raw_client.start_reflection(make_stalled_stream())
            fields = {"name": "steady"} if method == "WatchIdeal" else {}
            return raw_client.start_call(
                method, make_stalled_stream(make_request(method, environment="tank", **fields)))

        calls = [start_stalled_call() for _ in range(count)]
        concurrency_limit = {"reflection": 8, "WatchIdeal": 256, "Step": 5000}.get(method, 32)
        wait_until(lambda: sum(not call.done() for call in calls) == min(concurrency_limit, count))
        check_others_are_served(private_server)
    assert client.environments.steps("tank") == len(rows)


@pytest.mark.slow
def test_flood_of_calls_does_not_block_other_clients(private_server):
    parsed_spec = private_server.connect().read_spec(make_spec("tank")).message
    request = make_request("OpenSession", spec=parsed_spec)
    with RawGrpcClient(private_server.address) as raw_client:
        open_session = raw_client.make_unary_stub("OpenSession", asynchronous=True)
        calls = [open_session(request) for _ in range(5000)]
        check_others_are_served(private_server)
        assert {call.code().name for call in calls} <= {"OK", "UNAVAILABLE"}


def test_idle_or_malformed_connections_do_not_block_other_clients(private_server):
    address = tuple(private_server.address.split(":"))
    connections = [socket.create_connection(address) for _ in range(200)]
    for connection in connections[::10]:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
    check_others_are_served(private_server)
    for connection in connections:
        connection.close()
