"""Export, exclusion and pruning."""

import json

import numpy as np
import pytest

import fpd
from support.cli import parse_columns, run_export, run_import, run_steps
from support.specs import create_environment, create_scalar_plant


def test_export_records_every_field_of_each_step(client, cli, name, tmp_path):
    spec_path = tmp_path / "spec.json"
    spec_path.write_text(json.dumps(create_scalar_plant(client, name)))
    replies = run_steps(cli, spec_path, [
        {"state": [1], "time": 10},
        {"state": [2], "time": 11, "setpoint": [5]},
        {"state": [3], "time": 12, "mode": "manual", "applied": [7]},
        {"state": [4], "time": 13, "learn": False, "applied": [8]},
        {"state": [5], "time": 14, "new_episode": True},
    ], "--session", "=line,1")
    table = run_export(cli, name)
    advised = parse_columns(table, "advised_u")[:, 0]
    assert [advised[i] for i in (0, 1, 4)] == [replies[i]["action"][0] for i in (0, 1, 4)]
    np.testing.assert_array_equal(
        parse_columns(table, "episode", "step", "time", "x", "u", "excluded"),
        [[0, 0, 10, 1, advised[0], 0], [0, 1, 11, 2, 7, 0], [0, 2, 12, 3, 8, 0],
         [0, 3, 13, 4, np.nan, 1], [1, 4, 14, 5, np.nan, 0]])
    assert table["setpoint_x"][1:] == ["5"] * 4
    assert table["mode"] == ["auto", "auto", "manual", "auto", "auto"]
    assert table["status"] == [reply["status"] for reply in replies]
    assert set(table["source"]) == {"'=line,1"} and set(table["ideal"]) == {"calm"}


def test_export_is_filtered_and_round_trips(client, cli, name):
    spec = create_scalar_plant(client, name, sample_time=60)
    for session in "ab":
        with client.session(spec, name=session) as loop:
            loop.step_many(np.arange(15.0)[:, None])
    run_import(cli, name, "--name", "log", text="time,x,u\n" + "".join(
        f"2024-03-14 10:{minute:02}:00,{minute},1\n" for minute in range(9)))

    assert run_export(cli, name, "--session", "b")["source"] == ["b"] * 15
    assert run_export(cli, name, "--from", "2024-03-14 10:02", "--to", "2024-03-14T11:04+01:00")[
        "x"] == ["2", "3", "4"]
    part = run_export(cli, name, "--session", "a", "--from-step", 3, "--to-step", 4)
    assert part["step"] == ["3", "4"] and "" not in part["u"]
    rejection = cli("export", name, "--session", "c", check=False)
    assert "no session or import 'c'" in rejection.stderr and rejection.stdout == ""

    create_environment(client, name + "-copy", sample_time=60)
    run_import(cli, name + "-copy", text=cli("export", name).stdout)
    first, second = (parse_columns(run_export(cli, environment), "episode", "time", "x", "u")
                     for environment in (name, name + "-copy"))
    np.testing.assert_array_equal(first, second)


def test_exclusion_removes_an_override_from_the_model_and_is_reversible(private_server, name):
    client, cli = private_server.connect(), private_server.cli
    create_environment(client, name)
    rng = np.random.default_rng(0)
    u, x = rng.normal(size=600), np.zeros(600)
    for k in range(599):
        x[k + 1] = 0.8 * x[k] + (-3 if 200 <= k < 400 else 1) * u[k] + 0.01 * rng.normal()
    client.history.add(name, x[:, None], u[:, None], name="log")

    def identify_gain():
        return client.history.identify(name, lags=1).steady_gains[0, 0]

    corrupted_gain = identify_gain()
    result = cli("history", "exclude", name, "log", "--from-step", 200, "--to-step", 400)
    assert result.stdout == "201 steps are now excluded\n"
    private_server.start()
    client = private_server.connect()
    assert abs(identify_gain() - 5) < 0.05 and abs(corrupted_gain - 5) > 1
    assert "200-400" in cli("history", "list", name).stdout
    assert run_export(cli, name)["excluded"].count("1") == 201
    cli("history", "include", name, "log")
    assert identify_gain() == corrupted_gain
    with pytest.raises(fpd.NotFound, match="'lgo'"):
        client.history.identify(name, ["log", "lgo"])


def test_pruned_session_resumes_like_an_unpruned_one(private_server, name):
    client = private_server.connect()
    states = np.random.default_rng(0).normal(size=(3000, 1))
    for environment in (name, "unpruned"):
        with client.session(create_scalar_plant(client, environment), name="loop") as loop:
            loop.step_many(states)
    client.history.add(name, states[:9], states[:9])
    private_server.start()
    prune = ["history", "prune", name, "--before"]
    assert private_server.cli(*prune, "2001-01-01").stdout == "deleted 0 steps\n"
    private_server.cli(*prune, "2999-01-01")
    private_server.start()
    client = private_server.connect()
    [source] = client.history.sources(name)
    assert source.name == "loop" and source.steps < 1500
    actions = []
    for environment in (name, "unpruned"):
        with client.session(create_scalar_plant(client, environment), name="loop") as loop:
            actions.append(loop.step([1.0]).action)
    assert actions[0] == actions[1]


@pytest.mark.parametrize("before", ["1710428400000", "20240314150000"])
def test_prune_does_not_parse_a_past_time_as_the_far_future(client, cli, name, before):
    create_environment(client, name)
    client.history.add(name, [1, 2, 3], [0, 0, 0])
    assert "deleted 0 steps" in cli("history", "prune", name, "--before", before).stdout
