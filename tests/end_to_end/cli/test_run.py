"""`fpd run`, and through it the C++ client."""

import csv
import io
import json
import select
import signal
import time

import numpy as np
import pytest

from support.cli import get_error, run_json, run_steps, write_scalar_spec


def send_step(process, **fields):
    print(json.dumps(fields), file=process.stdin)
    return json.loads(process.stdout.readline())


def export_rows(cli, name):
    return list(csv.DictReader(io.StringIO(cli("export", name).stdout)))


def test_each_line_gets_a_rule_and_an_action(cli, name, tmp_path):
    spec = write_scalar_spec(tmp_path, name, session={"action": "sample", "seed": 7})
    lines = [{"state": [x]} for x in np.linspace(-2, 2, 1000)]
    replies = run_steps(cli, spec, lines)
    assert [reply["step"] for reply in replies] == list(range(1000))
    for line, reply in zip(lines, replies):
        assert reply["status"] == "ok" and "error" not in reply
        feedback = np.dot(reply["gain"], line["state"])
        assert reply["mean"] == pytest.approx(reply["offset"] - feedback)
    draws = [reply["action"][0] - reply["mean"][0] for reply in replies]
    assert np.var(draws) == pytest.approx(replies[0]["covariance"][0][0], rel=0.15)
    assert [r["action"] for r in run_steps(cli, spec, lines)] == [r["action"] for r in replies]


def test_every_optional_field_reaches_the_server(cli, name, tmp_path):
    replies = run_steps(cli, write_scalar_spec(tmp_path, name), [
        {"state": [1]},
        {"state": [0.5], "applied": [0.125], "mode": "manual", "learn": False},
        {"state": [None]},
        {"state": [0], "new_episode": True, "mode": "auto", "setpoint": [4], "preview": [[4], [6]]},
    ])
    assert [reply["status"] for reply in replies[1:3]] == ["manual", "sensor_fault"]
    assert replies[3]["offset"][0] > 1
    rows = export_rows(cli, name)
    assert float(rows[0]["a"]) == 0.125
    assert rows[3]["episode"] != rows[0]["episode"]


@pytest.mark.parametrize("line, expected_error", [
    ("hello", "JSON"),
    ('{"state": [1', "JSON"),
    ("[1]", ""),
    ("{}", "state"),
    ('{"state": [1, 2]}', "state"),
    ('{"state": [NaN]}', "state"),
    ('{"state": ["warm"]}', "state"),
    ('{"state": [1], "aplied": [1]}', "aplied"),
    ('{"state": [1], "mode": "manual"}', "applied"),
    ('{"state": [' + "1," * 500_000 + "1]}", "KiB"),
], ids=lambda value: value[:20])
def test_invalid_line_is_rejected_and_the_run_continues(cli, name, tmp_path, line, expected_error):
    spec = write_scalar_spec(tmp_path, name, action_min=[-0.1], action_max=[0.1])
    before, rejected, after = run_steps(cli, spec, [{"state": [1]}, line, {"state": [2]}])
    assert rejected["status"] == "refused" and expected_error in rejected["error"]
    assert abs(rejected["action"][0]) <= 0.1
    assert (before["status"], after["status"], after["step"]) == ("ok", "ok", 2)
    first, second = export_rows(cli, name)
    assert first["episode"] != second["episode"]


def test_bom_crlf_and_blank_lines_are_accepted(cli, name, tmp_path):
    text = '\ufeff{"state": [1]}\r\n\r\n  {"state":[1e0]}  \n{"state": [1.0]}'
    lines = cli("run", write_scalar_spec(tmp_path, name), input=text).stdout.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["ok"] * 3


def test_resumed_session_equals_an_uninterrupted_one(cli, name, tmp_path):
    spec = write_scalar_spec(tmp_path, name, session={"action": "sample", "seed": 3})
    lines = [{"state": [x]} for x in range(6)]
    resumed = [reply for part in (lines[:2], lines[2:])
               for reply in run_steps(cli, spec, part, "--session", "resumed")]
    uninterrupted = run_steps(cli, spec, lines)
    assert [(r["step"], r["action"]) for r in resumed] == [
        (r["step"], r["action"]) for r in uninterrupted]


@pytest.mark.parametrize("durability", ["synced", "deferred"])
def test_step_waits_for_a_restarting_server(private_server, tmp_path, durability):
    spec = write_scalar_spec(tmp_path, "plant", session={"durability": durability})
    with private_server.cli.start("run", spec) as process:
        actions = [send_step(process, state=[x])["action"][0] for x in range(20)]
        private_server.kill()
        print('{"state": [20]}', file=process.stdin)
        assert not select.select([process.stdout], [], [], 0.3)[0]
        private_server.start()
        reply = json.loads(process.stdout.readline())
        assert (reply["step"], reply["status"]) == (20, "ok")
    assert process.returncode == 0
    rows = export_rows(private_server.cli, "plant")
    assert [float(row["x"]) for row in rows] == list(range(21))
    assert [float(row["a"]) for row in rows[:-1]] == actions


def test_unstable_plant_stays_bounded_through_a_five_second_outage(private_server, tmp_path):
    spec = write_scalar_spec(tmp_path, "plant", model={"A": [[1.5]]}, safe_action=[0],
                             action_min=[-3], action_max=[3])
    noise = np.random.default_rng(0)
    states, replies = [1.0], []
    with private_server.cli.start("run", spec, "--deadline", 0.05) as process:
        def step_until(is_done):
            while not is_done():
                replies.append(send_step(process, state=states[-1:]))
                states.append(1.5 * states[-1] + replies[-1]["action"][0] + noise.normal(0, 0.05))

        step_until(lambda: len(replies) >= 10 and replies[-1]["status"] == "ok")
        private_server.kill()
        first, restart_time = len(replies), time.monotonic() + 5
        step_until(lambda: time.monotonic() > restart_time)
        outage = replies[first:]
        private_server.start()
        step_until(lambda: replies[-1]["status"] != "local")
    assert process.returncode == 0
    assert len(outage) >= 20 and {reply["status"] for reply in outage} == {"local"}
    assert np.abs(states[first:]).max() < 0.5  # In open loop, it grows 3,000-fold in 20 steps.

    rows = export_rows(private_server.cli, "plant")
    assert [float(row["x"]) for row in rows] == states[:-1]
    assert [float(row["a"]) for row in rows[:-1]] == [r["action"][0] for r in replies[:-1]]
    assert len({row["episode"] for row in rows}) == 1


@pytest.mark.parametrize("strategy, model", [("exact", {"delay": 2}), ("adaptive", {})])
def test_local_decisions_maintain_delay_and_lag_states(private_server, tmp_path, strategy, model):
    options = {"strategy": strategy} | ({} if model else {"lags": 2})
    spec = write_scalar_spec(tmp_path, "plant", model={"A": [[1.2]], **model}, session=options)
    x, actions = [1.0], [0.0, 0.0]
    with private_server.cli.start("run", spec, "--deadline", 0.05) as process:
        def step_plant():
            reply = send_step(process, state=x[-1:])
            actions.append(reply["action"][0])
            x.append(1.2 * x[-1] + actions[-1 - model.get("delay", 0)] + 0.1 * np.sin(len(x) ** 2))
            return reply

        while (last := step_plant())["status"] == "local" or len(x) < 40:
            pass
        private_server.kill()
        for _ in range(5):
            state = [x[-1], actions[-1], actions[-2]] if model else [x[-1], x[-2], actions[-1]]
            reply = step_plant()
            assert (reply["status"], reply["rule_state"]) == ("local", state)
            assert reply["action"] == pytest.approx(last["offset"] - np.dot(last["gain"], state))
        private_server.start()


def test_local_decisions_maintain_a_kalman_filter(private_server, tmp_path):
    A, B = np.array([[1.1, 0.5], [0, 1.1]]), np.array([0, 1])
    spec = write_scalar_spec(tmp_path, "plant", model={
        "A": A.tolist(), "B": [[0], [1]], "C": [[1, 0]], "noise": {"std": [0.01, 0.01]},
        "measurement_noise": {"std": [0.01]}})
    x, noise = np.array([0.1, 0]), np.random.default_rng(0)
    with private_server.cli.start("run", spec, "--deadline", 0.02) as process:
        def step_plant():
            reply = send_step(process, state=[x[0]])
            x[:] = A @ x + B * reply["action"] + noise.normal(0, 0.01, 2)
            return reply

        while (reply := step_plant())["status"] == "local" or reply["step"] < 30:
            pass
        private_server.kill()
        for _ in range(50):
            assert step_plant()["status"] == "local"
            assert abs(x[0]) < 0.2
        private_server.start()


def test_takeover_gets_a_reply_before_the_run_fails(cli, name, tmp_path):
    spec = write_scalar_spec(tmp_path, name, safe_action=[0.25])
    with cli.start("run", spec, "--session", "one") as process:
        send_step(process, state=[1])
        cli("run", spec, "--session", "one")
        reply = send_step(process, state=[1])
        assert (reply["step"], reply["status"], reply["action"]) == (1, "refused", [0.25])
        assert process.wait(timeout=60) == 1 and reply["error"] in process.stderr.read()


def test_local_steps_lost_to_a_takeover_fail_the_run(private_server, tmp_path):
    spec = write_scalar_spec(tmp_path, "plant")
    with private_server.cli.start("run", spec, "--session", "one", "--deadline", 0.05) as process:
        while send_step(process, state=[1])["status"] != "ok":
            pass
        private_server.kill()
        assert send_step(process, state=[2])["status"] == "local"
        private_server.start()
        private_server.cli("run", spec, "--session", "one")
        assert "were not stored" in process.communicate(timeout=60)[1] and process.returncode == 1


def test_reply_to_a_takeover_respects_the_rate_limit(cli, name, tmp_path):
    spec = write_scalar_spec(tmp_path, name, safe_action=[5], action_max_change=[0.5])
    with cli.start("run", spec, "--session", "one") as process:
        before = send_step(process, state=[1])["action"][0]
        cli("run", spec, "--session", "one")
        assert send_step(process, state=[1])["action"] == pytest.approx([before + 0.5])


@pytest.mark.parametrize("command", ["run", "design"])
def test_new_revision_is_announced_once(cli, name, tmp_path, command):
    assert "revision" not in cli(command, write_scalar_spec(tmp_path, name)).stderr
    tighter = write_scalar_spec(tmp_path, name, action_max=[1])
    first = cli(command, tighter)
    assert first.stderr.count("made revision 2") == 1 and "made revision" not in first.stdout
    assert "revision" not in cli(command, tighter).stderr


def test_wait_flag_waits_for_the_server_to_start(private_server, tmp_path):
    private_server.stop()
    with private_server.cli.start("run", write_scalar_spec(tmp_path, "plant"), "--wait") as process:
        assert "waiting: no fpd server answers" in process.stderr.readline()
        assert not select.select([process.stdout], [], [], 0.3)[0]
        private_server.start()
        assert send_step(process, state=[1])["status"] == "ok"


def test_closed_output_ends_the_run(cli, name, tmp_path):
    with cli.start("run", write_scalar_spec(tmp_path, name)) as process:
        process.stdout.close()
        print('{"state": [1]}', file=process.stdin)
        assert process.wait(timeout=30) == 1
        assert "standard output" in process.stderr.read()
    assert run_json(cli, "sessions", "list", name)["sessions"][0]["closed"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stores_the_steps_and_closes_the_session(cli, name, tmp_path, signal_number):
    spec = write_scalar_spec(tmp_path, name, session={"durability": "deferred"})
    with cli.start("run", spec) as process:
        send_step(process, state=[1])
        process.send_signal(signal_number)
        process.wait(timeout=30)
    session, = run_json(cli, "sessions", "list", name)["sessions"]
    assert (session["closed"], session["next_step"]) == (True, 1)


def test_invalid_flags_are_rejected(cli, name, tmp_path):
    spec = write_scalar_spec(tmp_path, name)
    assert "--deadline" in get_error(cli, "run", spec, "--deadline", 0)
    assert "--coast" in get_error(cli, "run", spec, "--coast", -1)
    assert "standard input" in get_error(cli, "run", "-")
