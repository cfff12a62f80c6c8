"""Sessions over JSON and HTTP, and the access controls and limits of that port."""

import contextlib
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.http_client import HttpClient
from support.paths import REPOSITORY_ROOT
from support.polling import wait_until
from support.servers import Secrets, run_server_command
from support.specs import make_tank_spec

MEBIBYTE = 1 << 20


@pytest.fixture
def http(server):
    return HttpClient(server)


@pytest.fixture
def query(http, name):
    """The query parameters that identify an open session."""
    assert http.post("/v1/open", make_tank_spec(name), session="line 1/ü").code == 200
    return {"environment": name, "session": "line 1/ü"}


def get_next_step(http, query):
    return http.get("/v1/session", **query).body["session"]["next_step"]


def test_decisions_equal_those_of_the_grpc_stream(http, client, name, query):
    states = np.random.default_rng(0).normal(3, 1, (20, 2))
    with client.session(make_tank_spec(name)) as session:
        expected = session.step_many(states)
    for k, state in enumerate(states):
        reply = http.post("/v1/step", {"state": list(state)}, **query).body
        assert (reply["step"], reply["status"], reply["synced_through"]) == (k, "ok", k)
        for field in ("action", "mean", "gain", "offset", "covariance"):
            assert reply[field] == getattr(expected[k], field).tolist()
    assert client.history.export(name, query["session"]).states.tolist() == states.tolist()


def test_numbered_step_is_idempotent(http, query):
    first = http.post("/v1/step", {"step": 0, "state": [1, 2]}, **query).body
    assert http.post("/v1/step", {"step": 0, "state": [1, 2]}, **query).body == first
    other = http.post("/v1/step", {"step": 0, "state": [1, 3]}, **query).body
    assert "already used" in other["error"]
    assert get_next_step(http, query) == 1


@pytest.mark.parametrize("body, expected_error", [
    ('{"state": [1]}', "state"), ('{"state": [1, NaN]}', "state"), ('{"stat": [1, 2]}', "stat:"),
    ('{"state": [1, 2', "not JSON"), ("", "not JSON"), (b'{"\xff": 1}', "UTF-8")])
def test_invalid_step_returns_an_action_and_ends_the_episode(http, client, name, query, body,
                                                             expected_error):
    accepted = http.post("/v1/step", {"state": [1, 2]}, **query).body
    code, reply, _ = http.post("/v1/step", body, **query)
    assert (code, reply["status"], reply["action"]) == (200, "refused", accepted["action"])
    assert expected_error in reply["error"]
    assert http.post("/v1/step", {"state": [1, None]}, **query).body["status"] == "sensor_fault"
    assert client.history.sources(name)[0].episodes == 2


def test_session_is_resumed_taken_over_and_closed(http, query):
    old = http.post("/v1/open", **query).body
    assert http.post("/v1/step", {"state": [1, 2], "lease": old["lease"]},
                     **query).body["step"] == 0
    new = http.post("/v1/open", **query).body
    assert new["resumed"] and new["session"]["next_step"] == 1
    assert float(new["lease"]) == new["lease"]  # JavaScript and Octave read it as a double.
    stale = http.post("/v1/step", {"state": [1, 2], "lease": old["lease"]}, **query).body
    assert "taken over" in stale["error"]
    assert http.post("/v1/close", **query).code == 200
    code, reply, _ = http.post("/v1/step", {"state": [1, 2]}, **query)
    assert code == 409 and "closed" in reply["error"]


def test_acknowledged_step_survives_a_crash(start_server):
    server = start_server("--http", "127.0.0.1:0")
    http, query = HttpClient(server), {"environment": "tank", "session": "one"}
    http.post("/v1/open", make_tank_spec("tank"), **query)
    decision = http.post("/v1/step", {"state": [1, 2]}, **query).body
    server.kill()
    server.start("--http", http.url.netloc)
    assert http.post("/v1/step", {"step": 0, "state": [1, 2]}, **query).body == decision
    idle = http.connect()
    idle.connect()
    assert server.stop() == 0
    idle.close()


def test_concurrent_steps_get_distinct_numbers(http, query):
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda k: http.post("/v1/step", {"state": [k / 9, 0]}, **query),
                           range(64))
        assert sorted(reply.body["step"] for reply in replies) == list(range(64))


def test_errors_name_their_cause(http, name, query):
    step = {"state": [1, 2]}
    for reply, code, expected_error in [
        (http.post("/v1/step", step, environment=name, session="nobody"), 404, "nobody"),
        (http.post("/v1/step", step, environment="nowhere", session="x"), 404, "nowhere"),
        (http.post("/v1/step", step, environment=name), 400, "session: is missing"),
        (http.post("/v1/step", step, session="x"), 400, "environment: is missing"),
        (http.post("/v1/open", make_tank_spec(name), sesion="x"), 400, "sesion: unknown parameter"),
        (http.post("/v1/open", make_tank_spec(name), session=b"\xff"), 400, "not UTF-8"),
        (http.post("/v1/open", make_tank_spec(name), environment="other"), 400,
         "the URL names 'other'"),
        (http.post("/v1/open", "ideal:\n  nmae: x"), 400, "line 2: ideal.nmae"),
        (http.get("/v1/step", **query), 405, "takes POST"),
        (http.get("/v2/step"), 404, "no such path"),
    ]:
        assert reply.code == code and expected_error in reply.body["error"], reply
    assert get_next_step(http, query) == 0
    assert len(http.get("/v1/sessions", environment=name).body["sessions"]) == 1


@pytest.mark.parametrize("headers, code", [
    ({"Origin": "http://other.example"}, 403),
    ({"Origin": "null"}, 403),
    ({"Origin": "http://127.0.0.1:1"}, 403),
    ({"Sec-Fetch-Site": "cross-site"}, 403),
    ({"Sec-Fetch-Site": "same-site"}, 403),
    ({"Content-Type": "text/plain"}, 415),
    ({"Content-Type": "text/plain; application/json"}, 415),
    ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
    ({"Host": "other.example", "Origin": "http://other.example"}, 403),
    ({"Host": "127.0.0.1.other.example"}, 403),
    ({"Host": "printer"}, 403),
])
def test_cross_origin_requests_are_rejected(http, query, headers, code):
    reply = http.post("/v1/step", {"state": [1, 2]}, headers, **query)
    assert reply.code == code
    assert not any(header.lower().startswith("access-control") for header in reply.headers)
    assert code == 415 or http.get("/v1/session", headers, **query).code == 403
    assert get_next_step(http, query) == 0


def test_same_origin_requests_and_marked_forms_are_accepted(http, query):
    for headers in ({"Origin": f"http://{http.url.netloc}"}, {"Host": "localhost:80"},
                    {"Host": "[::1]:80"}, {"Content-Type": "Application/JSON; charset=utf-8"}):
        assert http.post("/v1/step", {"state": [1, 2]}, headers, **query).code == 200
    form = {"Content-Type": "application/x-www-form-urlencoded", "X-Requested-With": "me"}
    assert http.post("/v1/step", "body=%7B%22state%22:+[1,2]}", form,
                     **query).body["status"] == "ok"


def test_request_sizes_are_limited(http, query):
    padded = json.dumps({"state": [1, 2]}).ljust(4 * MEBIBYTE)
    assert http.post("/v1/step", padded, **query).body["status"] == "ok"
    assert http.post("/v1/step", padded + " ", **query).code == 413
    assert http.post("/v1/step", iter([padded.encode(), b" "]), **query).code == 413  # In chunks.
    assert http.post("/v1/step", "", {"Content-Length": str(10**12)}, **query).code == 413
    with socket.create_connection((http.url.hostname, http.url.port), timeout=60) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nPadding: " + b"x" * 33_000)
        assert connection.recv(12) == b"HTTP/1.1 431"
    assert get_next_step(http, query) == 1


def test_connection_count_is_limited(start_server):
    server = start_server("--http", "127.0.0.1:0")
    http = HttpClient(server)
    with contextlib.ExitStack() as connections:
        for _ in range(256):
            connection = connections.enter_context(contextlib.closing(http.connect()))
            connection.request("GET", "/v1/environments")
            assert connection.getresponse().read()
        with pytest.raises(ConnectionError):
            http.get("/v1/environments")
        assert server.connect().healthy()

    def is_accepting():
        with contextlib.suppress(ConnectionError):  # Until the server has seen them close.
            assert http.get("/v1/environments").code == 200
            return True

    wait_until(is_accepting)


def test_port_in_use_is_reported(http, tmp_path):
    result = run_server_command("--data", tmp_path, "--listen", "127.0.0.1:0", "--http",
                                http.url.netloc)
    assert result.returncode == 1 and "Address already in use" in result.stderr


def test_roles_are_enforced_over_tls(start_server, tmp_path):
    secrets = Secrets(tmp_path / "secrets")
    server = start_server(*secrets.flags, "--http", "127.0.0.1:0")
    anonymous = HttpClient(server, ca=secrets.ca)
    owner, other_operator, reader, out_of_scope = (
        HttpClient(server, secrets.add_token(*grant), secrets.ca) for grant in [
            ("owner", "operate", "tank"), ("rival", "operate"), ("reader", "read"),
            ("outsider", "operate", "oven")])
    query, step = {"environment": "tank", "session": "one"}, {"state": [1, 2]}

    for caller, code in [(anonymous, 401), (reader, 403), (out_of_scope, 403)]:
        assert caller.post("/v1/open", make_tank_spec("tank")).code == code
    assert owner.post("/v1/open", make_tank_spec("tank"), **query).code == 200
    for path in ("/v1/step", "/v1/open", "/v1/close"):
        codes = [caller.post(path, step if "step" in path else "", **query).code
                 for caller in (anonymous, reader, out_of_scope, other_operator)]
        assert codes == [401, 403, 403, 403], path
    assert owner.post("/v1/step", step, {"Host": "any.example"}, **query).body["step"] == 0

    read_paths = {"/v1/session": {"session": "one"}, "/v1/sessions": {}, "/v1/ideals": {},
                  "/v1/ideal": {"name": "hold"}, "/v1/environment": {}, "/data/sources": {},
                  "/data/source": {"source": "one"}, "/data/series": {"source": "one"},
                  "/data/coverage": {}}
    for path, parameters in read_paths.items():
        codes = [caller.get(path, environment="tank", **parameters).code
                 for caller in (anonymous, out_of_scope, reader)]
        assert codes == [401, 403, 200], path
    assert out_of_scope.get("/v1/environments").body["environments"] == []
    assert [caller.get("/metrics").code for caller in (anonymous, owner, reader)] == [401, 403, 200]
    secrets.revoke_token("owner")
    assert owner.post("/v1/step", step, **query).code == 401


def run_heater_example(*command, **variables):
    result = subprocess.run(command, capture_output=True, text=True, timeout=120,
                            env={**os.environ, "no_proxy": "*", **variables})
    assert result.returncode == 0, result.stderr
    return float(result.stdout.split()[-1])


def test_curl_example_reaches_its_setpoint(start_server, tmp_path):
    secrets = Secrets(tmp_path / "secrets")
    server = start_server(*secrets.flags, "--http", "127.0.0.1:0")
    script = REPOSITORY_ROOT / "client/examples/http/heater.sh"
    assert run_heater_example(script, server.dashboard, FPD_TOKEN=secrets.admin_token,
                              FPD_CA=secrets.ca) == pytest.approx(25, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("with_token", [False, True])
def test_octave_example_reaches_its_setpoint(start_server, tmp_path, with_token):
    token = Secrets(tmp_path).admin_token if with_token else ""
    flags = ["--tokens", tmp_path / "tokens"] if with_token else []
    server = start_server(*flags, "--http", "127.0.0.1:0")
    assert run_heater_example(
        "octave-cli", "--norc", "--path", REPOSITORY_ROOT / "client/examples/http",
        "--eval", f"heater('{server.dashboard}')", FPD_TOKEN=token) == pytest.approx(25, abs=0.1)
