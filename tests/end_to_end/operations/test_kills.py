"""Kills the server at random times, then compares what clients received with what was stored."""

import contextlib
import random
import sqlite3
import subprocess
import time

import numpy as np
import pytest

from support.paths import PROGRAM_DIRECTORY
from support.workload import BackgroundRunner, PlantGroup, make_options, make_spec


def open_groups(server, durability):
    """32 sessions on four connections. Limits and setpoints add state that a restart must keep."""
    limits = {"action_min": [-1], "action_max": [1], "action_max_change": [0.5]}
    specs = [make_spec("plain"), make_spec("limited", **limits), make_spec("offset", [2, 1]),
             make_spec("both", [0.5, 0.25], **limits)]
    return [
        PlantGroup(server.connect(), spec, make_options(8, durability=durability))
        for spec in specs]


def kill_while_starting(server, delay_seconds):
    command = [PROGRAM_DIRECTORY / "fpd-server", "--data", server.data, "--listen", server.address]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        time.sleep(delay_seconds)
        process.kill()


@pytest.mark.parametrize("durability", ["synced", "deferred"])
@pytest.mark.parametrize("kill_count", [6, pytest.param(200, marks=pytest.mark.slow)])
def test_kills_lose_no_step_and_change_no_action(start_server, durability, kill_count):
    server, rng = start_server(), random.Random(kill_count)
    groups = open_groups(server, durability)
    with BackgroundRunner(groups) as runner:
        startup_seconds = 0.0
        for _ in range(kill_count):
            # Most kills occur during steps, and the rest while clients reconnect and resume.
            if rng.random() < 0.75:
                runner.wait_for_steps([rng.choice(groups)], step_count=1)
            time.sleep(rng.uniform(0, 0.08))
            server.kill()
            if rng.random() < 0.2:
                kill_while_starting(server, rng.uniform(0, startup_seconds))
            start_time = time.monotonic()
            server.start()
            startup_seconds = time.monotonic() - start_time
        runner.wait_for_steps(groups)

    for group in groups:
        group.check_history(server.connect())
    server.kill()
    [file] = server.data.glob("*.db")
    with contextlib.closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []

    for group, uninterrupted in zip(groups, open_groups(start_server(), "deferred")):
        while uninterrupted.step_count < group.step_count:
            uninterrupted.step()
        np.testing.assert_array_equal(np.array(group.actions).view(np.uint64),
                                      np.array(uninterrupted.actions).view(np.uint64))
    total_steps = 8 * sum(group.step_count for group in groups)
    print(f"{kill_count} kills, {durability}: {total_steps} steps, each stored once")
