"""The normal and error paths of the commands for specs, environments, ideals and sessions."""

import json
import re

import numpy as np
import pytest

from support.cli import copy_example_spec, get_error, run_json, write_scalar_spec


def test_apply_is_idempotent(cli, name, tmp_path):
    spec = copy_example_spec(tmp_path, "helicopter", name)
    assert cli("apply", spec).stdout.count("stored") == 2
    assert cli("apply", "-", input=spec.read_text()).stdout.count("unchanged") == 2


def test_design_prints_the_optimal_rule(cli, name, tmp_path):
    spec = copy_example_spec(tmp_path, "karny", name)
    design = run_json(cli, "design", spec)
    np.testing.assert_allclose(design["gain"], [[0.8171, 0.7877, -0.4086]], atol=1e-4)
    np.testing.assert_allclose(design["covariance"], [[0.0691]], atol=1e-4)
    assert design["offset"] == [0]
    assert design["cost"] == pytest.approx(8.9436, abs=1e-4)
    assert np.shape(design["poles"]) == (3, 2)

    table = cli("design", spec).stdout
    assert re.search(r"gain on x1 +0\.817", table)
    sampled, mean = map(float, re.findall(r"movement, \w+ actions \(std\) +(\S+)", table))
    assert sampled > mean > 0


def test_errors_name_their_cause(cli, name, tmp_path):
    spec = copy_example_spec(tmp_path, "helicopter", name)
    spec.write_text(spec.read_text().replace("state: {precision", "state: {precison"))
    line = 1 + spec.read_text().split("precison")[0].count("\n")
    assert re.search(f"line {line}: .*precison", get_error(cli, "apply", spec))
    assert "No such file" in get_error(cli, "design", tmp_path / "absent.yaml")
    assert "Is a directory" in get_error(cli, "design", tmp_path)
    assert "model.B" in get_error(cli, "design",
                                  write_scalar_spec(tmp_path, name, model={"B": [[1, 2]]}))
    assert "HOST:PORT" in get_error(cli, "status", "--server", f"http://{cli.server.address}")
    assert "SPEC is required" in get_error(cli, "design")
    assert "absent" in get_error(cli, "environments", "show", "absent")
    assert "merge" in get_error(cli, "ideals")
    assert "did you mean design" in get_error(cli, "desing", spec)
    assert "did you mean merge" in get_error(cli, "ideals", "marge", name)


def test_unreachable_explicit_server_is_an_error(private_server, tmp_path):
    assert "is serving" in private_server.cli("status").stdout
    private_server.stop()
    spec = write_scalar_spec(tmp_path, "down")
    for command in (["status"], ["design", spec], ["simulate", spec], ["run", spec]):
        assert f"no fpd server answers at {private_server.address}" in get_error(
            private_server.cli, *command)


def test_every_command_has_help_with_an_example(cli):
    commands = [[]]
    for command in commands:
        text = cli(*command, "--help").stdout
        assert re.search(r"Examples:\n.*fpd ", text), command
        listing = text.partition("Commands:\n")[2].partition("\n\n")[0]
        commands += [[*command, word] for word in re.findall(r"^  (\w+)", listing, re.M)]
    assert ["ideals", "merge"] in commands


def test_environments_are_listed_shown_and_deleted(cli, name, tmp_path):
    cli("run", write_scalar_spec(tmp_path, name), input='{"state": [1]}\n')
    assert name in cli("environments", "list").stdout
    assert run_json(cli, "environments", "show", name)["environment"]["model"]["A"] == [[0.5]]
    assert "force" in get_error(cli, "environments", "delete", name)
    cli("environments", "delete", name, "--force")
    assert name not in cli("environments", "list").stdout


def test_control_characters_in_user_text_are_escaped(cli, name, tmp_path):
    text = "a\x1b[2J\x9b31m\nb"
    spec = write_scalar_spec(tmp_path, name, description=text, ideal={"description": text})
    cli("apply", spec)
    for command in (["environments", "list"], ["environments", "show", name],
                    ["ideals", "list", name], ["ideals", "show", name, "calm"],
                    ["ideals", "show", name, "calm", "--json"], ["ideals", "show", name, text]):
        result = cli(*command, check=False)
        assert not re.search("[\x1b\x9b]", result.stdout + result.stderr), command
    assert run_json(cli, "ideals", "show", name, "calm")["description"] == text


def test_ideal_versions_are_published_and_compared(cli, name, tmp_path):
    cli("apply", write_scalar_spec(tmp_path, name))
    second = write_scalar_spec(tmp_path, name,
                               ideal={"state": {"std": [0.5]}, "action": {"std": [1]}})
    assert "calm@2" in cli("ideals", "publish", name, second, "--if-latest", 1).stdout
    third = write_scalar_spec(tmp_path, name, ideal={"state": {"std": [3]}})
    assert "2" in get_error(cli, "ideals", "publish", name, third, "--if-latest", 1)
    assert [i["version"] for i in run_json(cli, "ideals", "list", name, "calm")["ideals"]] == [1, 2]
    assert run_json(cli, "ideals", "compare", name, "calm@1", "calm")["differences"] == [
        {"entry": "state x: precision", "first": 1, "second": 4}]
    assert "are equivalent" in cli("ideals", "compare", name, "calm@2", "calm").stdout
    assert "calm@0" in get_error(cli, "ideals", "show", name, "calm@0")
    cli("ideals", "delete", name, "calm")
    assert "calm" in get_error(cli, "ideals", "show", name, "calm")


def test_ideals_are_merged_by_weight(cli, name, tmp_path):
    for ideal, mean, precision in (("low", 0, 1), ("high", 10, 4)):
        cli("apply", write_scalar_spec(tmp_path, name, ideal={
            "name": ideal, "state": {"mean": [mean], "precision": [precision]}}))
    equal = run_json(cli, "ideals", "merge", name, "both", "low", "high")["state"]
    assert (equal["mean"][0], equal["precision"][0][0]) == pytest.approx((8, 2.5))
    weighted = run_json(cli, "ideals", "merge", name, "both", "low", "high", "--weights",
                        "4,1")["state"]
    assert (weighted["mean"][0], weighted["precision"][0][0]) == pytest.approx((5, 1.6))
    assert "weights" in get_error(cli, "ideals", "merge", name, "x", "low", "high", "--weights",
                                  "1")


def test_learned_ideal_reproduces_the_recorded_controller(cli, name, tmp_path):
    spec = write_scalar_spec(tmp_path, name, model={"noise": {"std": [0.1]}})
    cli("apply", spec)
    assert get_error(cli, "ideals", "learn", name, "demonstrated")
    run, = run_json(cli, "simulate", spec, "--strategy", "pd", "--gain", 0.3, "--dither", 0.02,
                    "--steps", 2000, "--record")["runs"]
    cli("ideals", "learn", name, "demonstrated", "--source", run["recorded_as"])
    by_name = json.dumps({"environment": {"name": name}, "ideal": {"name": "demonstrated"}})
    assert run_json(cli, "design", "-", input=by_name)["gain"][0][0] == pytest.approx(0.3, rel=0.05)


def test_ideal_moves_to_another_server_by_signal_name(cli, private_server, name, tmp_path):
    other_cli = private_server.cli
    cli("apply", copy_example_spec(tmp_path, "helicopter", name))
    exported = cli("ideals", "export", name, "hover").stdout
    for environment, states in (("drone", ["pitch_rate", "height", "pitch", "roll_rate", "roll"]),
                                ("boat", ["roll", "roll_rate", "yaw", "yaw_rate"])):
        other_cli("apply", "-", input=json.dumps({"environment": {
            "name": environment, "states": states, "actions": ["longitudinal", "lateral"]}}))
    imported = run_json(other_cli, "ideals", "import", "drone", "-", input=exported)
    assert imported["state"]["precision"] == [[0, 0, 1, 0, 1]]
    assert "pitch" in get_error(other_cli, "ideals", "import", "boat", "-", input=exported)


def test_watch_misses_no_version_across_a_restart(private_server, tmp_path):
    cli = private_server.cli
    cli("apply", write_scalar_spec(tmp_path, "plant"))
    with cli.start("ideals", "watch", "plant", "calm", "--count", 3, "--json") as watch:
        assert json.loads(watch.stdout.readline())["version"] == 1
        private_server.kill()
        private_server.start()
        for std in (2, 3):
            cli("apply", write_scalar_spec(tmp_path, "plant", ideal={"state": {"std": [std]}}))
        lines = watch.communicate(timeout=60)[0].splitlines()
    assert [json.loads(line)["version"] for line in lines] == [2, 3]


def test_sessions_are_listed_switched_closed_and_deleted(cli, name, tmp_path):
    spec = write_scalar_spec(tmp_path, name)
    cli("apply", write_scalar_spec(tmp_path, name,
                                   ideal={"name": "tight", "state": {"std": [1e-3]}}))
    with cli.start("run", spec, "--session", "one") as run:
        def get_gain():
            print('{"state": [1]}', file=run.stdin)
            return json.loads(run.stdout.readline())["gain"][0][0]

        assert get_gain() < 0.3
        assert "one" in get_error(cli, "ideals", "delete", name, "calm")
        assert "tight@1 (pinned)" in cli("sessions", "switch", name, "one", "tight@1").stdout
        assert get_gain() == pytest.approx(0.5, abs=1e-4)
    assert re.search(r"one +open +exact +tight@1", cli("sessions", "list", name).stdout)
    assert run_json(cli, "sessions", "show", name, "one")["session"]["next_step"] == 2
    cli("sessions", "close", name, "one")
    assert "closed" in get_error(cli, "run", spec, "--session", "one")
    cli("sessions", "delete", name, "one")
    assert run_json(cli, "sessions", "list", name)["sessions"] == []
