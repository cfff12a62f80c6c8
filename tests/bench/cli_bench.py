"""The `fpd` command, compared with equivalent Python programs."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import fpd
from support.benchmark import measure_seconds, print_row
from support.paths import EXAMPLE_DIRECTORY, PROGRAM_DIRECTORY

PROGRAM = PROGRAM_DIRECTORY / "fpd"
HELICOPTER = EXAMPLE_DIRECTORY / "helicopter.yaml"
STEPS = 5000
FILE_LINES = 100_000

SCIPY_DESIGN = """
import numpy as np, scipy.linalg
A, B = np.array({}), np.array({})
P = scipy.linalg.solve_discrete_are(A, B, np.diag([1, 0, 1, 0]), np.eye(2))
print(np.linalg.solve(np.eye(2) + B.T @ P @ B, B.T @ P @ A))
"""


def run_quietly(*command, **options):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                   **options)


def step_through_pipes(spec, lines):
    """Returns the last reply."""
    with subprocess.Popen([PROGRAM, "run", spec], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        for line in lines:
            os.write(process.stdin.fileno(), line)
            reply = process.stdout.readline()
    return json.loads(reply)


def step_through_python(client, spec, A, B, noise):
    with client.session(spec, scratch=True) as session:
        state = np.ones(4)
        for process_noise in noise:
            state = A @ state + B @ session.step(state).action + process_noise


def main(client, spec):
    spec.write_text(HELICOPTER.read_text() + "  durability: deferred\n")
    run_quietly(PROGRAM, "apply", spec)
    description = subprocess.check_output([PROGRAM, "environments", "show", "helicopter", "--json"])
    A, B = (json.loads(description)["environment"]["model"][key] for key in "AB")
    states = np.random.default_rng(0).normal(0, 0.008, (FILE_LINES, 4))
    lines = [json.dumps({"state": state}).encode() + b"\n" for state in states.tolist()]

    design = measure_seconds(lambda: run_quietly(PROGRAM, "design", spec))
    scipy = measure_seconds(lambda: run_quietly(sys.executable, "-c", SCIPY_DESIGN.format(A, B)))
    print_row("`fpd design`, start to exit", 1e3 * design, "a SciPy script", 1e3 * scipy, "ms")

    python = measure_seconds(
        lambda: step_through_python(client, spec, np.array(A), np.array(B), states[:STEPS]))
    simulate = measure_seconds(lambda: run_quietly(PROGRAM, "simulate", spec, "--action", "mean",
                                                   "--steps", str(STEPS)))
    piped = measure_seconds(lambda: step_through_pipes(spec, lines[:STEPS]))
    for label, cli_seconds in (("`fpd simulate`, a step", simulate),
                               ("`fpd run`, line by line", piped)):
        print_row(label, 1e6 * cli_seconds / STEPS, "a loop on the Python client",
                  1e6 * python / STEPS, "µs")

    reply = step_through_pipes(spec, lines[:1])
    cli_seconds = measure_seconds(lambda: run_quietly(PROGRAM, "run", spec, input=b"".join(lines)))
    json_seconds = measure_seconds(
        lambda: [(json.loads(line), json.dumps(reply)) for line in lines])
    print_row("`fpd run`, a line of a file", 1e6 * cli_seconds / FILE_LINES, "Python's JSON alone",
              1e6 * json_seconds / FILE_LINES, "µs")


if __name__ == "__main__":
    with fpd.Server() as server, fpd.connect(server.address) as connection:
        os.environ["FPD_SERVER"] = server.address
        with tempfile.TemporaryDirectory() as directory:
            main(connection, Path(directory) / "helicopter.yaml")
