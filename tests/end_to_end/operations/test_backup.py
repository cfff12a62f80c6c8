"""Backup and restore, a full disk, and databases that the server must reject."""

import contextlib
import resource
import sqlite3

import numpy as np
import pytest

import fpd
from support.cli import run_export
from support.polling import wait_until
from support.specs import create_environment, create_scalar_plant


def test_online_backup_restores_a_session_with_identical_decisions(start_server, tmp_path):
    first, second, file = start_server(), start_server(), tmp_path / "backup.db"
    client = first.connect()
    spec = {**create_environment(client, "plant"), "session": {"strategy": "adaptive", "seed": 3}}
    states = np.random.default_rng(0).normal(size=(100_000, 1))
    client.history.add("plant", states, states[::-1], name="log")
    client.history.exclude("plant", "log", from_step=5, to_step=9)
    with client.session(spec, name="loop") as loop:
        actions = [loop.step(state).action for state in states[:20]]
        with first.cli.start("backup", file) as backup:
            while backup.poll() is None:
                actions.append(loop.step(states[len(actions)]).action)
            assert backup.returncode == 0
        actions.append(loop.step(states[len(actions)]).action)
    with contextlib.closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    assert second.cli("restore", file).stdout == "restored plant\n"
    second.start()
    export_arguments = ["export", "plant", "--to-step", 18]
    assert second.cli(*export_arguments).stdout == first.cli(*export_arguments).stdout
    steps = {source.name: source.steps for source in second.connect().history.sources("plant")}
    assert steps["log"] == len(states) and steps["loop"] >= 20
    with second.connect().session(spec, name="loop") as loop:
        assert loop.step(states[steps["loop"]]).action == actions[steps["loop"]]


def test_one_environment_moves_to_another_server(private_server, client, cli, name, tmp_path):
    source_client, file = private_server.connect(), tmp_path / "backup.db"
    for environment in (name, name + "-stays"):
        with source_client.session(create_scalar_plant(source_client, environment),
                                   name="loop") as loop:
            loop.step_many(np.ones((5, 1)))
    private_server.cli("backup", file, "--environment", name)
    assert cli("restore", file).stdout == f"restored {name}\n"
    assert run_export(cli, name) == run_export(private_server.cli, name)
    assert client.ideals.get(name, "calm").version == 1

    private_server.cli("backup", file)
    assert f"already an environment '{name}'" in cli("restore", file, check=False).stderr
    with pytest.raises(fpd.NotFound):
        client.environments.get(name + "-stays")
    cli("restore", file, "--environment", name + "-stays")


def test_failed_backup_preserves_the_previous_file(cli, tmp_path):
    file = tmp_path / "backup.db"
    file.write_text("earlier")
    rejection = cli("backup", file, "--environment=nowhere", check=False)
    assert "no environment 'nowhere'" in rejection.stderr
    assert file.read_text() == "earlier" and list(tmp_path.iterdir()) == [file]
    assert "is not a database" in cli("restore", file, check=False).stderr


def test_full_disk_is_reported_and_recovered_from(private_server):
    client, cli = private_server.connect(), private_server.cli
    spec = create_scalar_plant(client, "plant")
    with client.session(spec, name="loop") as loop:
        loop.step_many(np.ones((10, 1)))
    before = cli("export", "plant").stdout

    def limit_file_size(size):
        resource.prlimit(private_server.process.pid, resource.RLIMIT_FSIZE,
                         (size, resource.RLIM_INFINITY))

    limit_file_size(200_000)
    log = np.random.default_rng(0).normal(size=(100_000, 1))
    with pytest.raises(fpd.Unavailable, match="fpd.db"):
        client.history.add("plant", log, log)
    limit_file_size(4096)
    wait_until(lambda: cli("status", check=False).returncode == 1)
    assert cli("export", "plant").stdout == before

    limit_file_size(resource.RLIM_INFINITY)
    wait_until(lambda: cli("status", check=False).returncode == 0)
    with client.session(spec, name="loop") as loop:
        assert loop.step([1.0]).step == 10
    assert client.history.add("plant", log, log).rows_stored == len(log)


def test_locked_newer_or_corrupt_database_is_rejected_by_name(private_server, start_server):
    def get_startup_error():
        with pytest.raises(fpd.Unavailable) as caught:
            start_server(data=private_server.data)
        return str(caught.value)

    create_environment(private_server.connect(), "plant")
    assert "is in use by another fpd-server" in get_startup_error()
    private_server.stop()
    file = private_server.data / "fpd.db"
    intact = file.read_bytes()
    newer = intact[:60] + (99).to_bytes(4, "big") + intact[64:]
    for content, expected_error in [(newer, "has a newer schema"), (intact[:-4096], "is corrupt"),
                                    (intact[:8192] + b"\xff" * 4096 + intact[12288:], "is corrupt"),
                                    (b"notes" * 999, "is corrupt")]:
        file.write_bytes(content)
        assert f"{file} {expected_error}" in get_startup_error()
        assert file.read_bytes() == content
