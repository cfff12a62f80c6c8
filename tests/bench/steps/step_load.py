"""Generates a load of steps on a server, through step_tool."""

import subprocess
from collections import namedtuple

import numpy as np
from google.protobuf import json_format

from support.paths import BUILD_DIRECTORY

STEP_TOOL = BUILD_DIRECTORY / "bench" / "step_tool"
LoadResult = namedtuple("LoadResult", "median p99 rate")


def make_spec(name, states=4, actions=2, **session):
    rng = np.random.default_rng(states)
    a = np.eye(states) + rng.normal(size=(states, states)) / (10 * states)
    return {"environment": {"name": name, "states": [f"x{i}" for i in range(states)],
                            "actions": [f"a{i}" for i in range(actions)],
                            "model": {"A": a, "B": rng.normal(size=(states, actions))}},
            "ideal": {"state": {"precision": [1] * states}, "action": {"precision": [1] * actions}},
            "session": session}


def start_load(client, address, spec, streams=1, sessions=1, seconds=1.0, interval_seconds=0.0,
               driver="stubs"):
    text = json_format.MessageToJson(client.read_spec(spec).message)
    return subprocess.Popen([STEP_TOOL, driver, address, text,
                             *map(str, (streams, sessions, seconds, interval_seconds))],
                            stdout=subprocess.PIPE, text=True)


def wait_for_result(process):
    return LoadResult(*map(float, process.communicate(timeout=120)[0].split()))
