"""The tail latency of a 100 Hz synced session while the server runs long jobs for other clients."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import fpd
import step_load
from support.benchmark import print_row
from support.paths import PROGRAM_DIRECTORY

ROW_COUNT = 1_000_000
SECONDS = 10


def write_log(path):
    rng = np.random.default_rng(0)
    actions = rng.normal(size=(ROW_COUNT, 2))
    # Moving sums of the actions make a stable linear plant without a loop in Python.
    states = [np.convolve(actions[:, i % 2], np.r_[0, pole ** np.arange(60)])[:ROW_COUNT]
              for i, pole in enumerate((0.5, 0.6, 0.7, 0.8))]
    np.savetxt(path, np.column_stack([*states, actions]), "%.6f", ",",
               header="x0,x1,x2,x3,a0,a1", comments="")


def measure_p99(client, run_job):
    """`run_job` is repeated for as long as the session runs."""
    session = step_load.start_load(client, client.address, step_load.make_spec("p"),
                                   seconds=SECONDS, interval_seconds=0.01)
    iteration = 0
    while run_job and session.poll() is None:
        run_job(iteration := iteration + 1)
    return step_load.wait_for_result(session).p99


def main():
    with fpd.local() as client, tempfile.TemporaryDirectory() as directory:
        write_log(log := Path(directory, "log.csv"))
        imported = []

        def run_cli(*arguments):
            subprocess.run([PROGRAM_DIRECTORY / "fpd", *arguments, "--server", client.address],
                           check=True, capture_output=True)

        def import_log(iteration):
            spec = step_load.make_spec(f"log{iteration}")
            del spec["environment"]["model"]
            client.apply(spec)
            run_cli("import", f"log{iteration}", log)
            imported.append(spec)

        def build_index(iteration):
            client.design(imported[iteration % len(imported)], strategy="lazy", lags=1)

        def back_up(iteration):
            run_cli("backup", path := Path(directory, "backup.db"))
            path.unlink()

        idle_p99 = measure_p99(client, None)
        for name, run_job in (("imports", import_log), ("index builds", build_index),
                              ("backups", back_up)):
            print_row(f"A 100 Hz session during {name}: 99th percentile",
                      measure_p99(client, run_job), "the same, otherwise idle",
                      idle_p99, "µs", "≤ 5")


if __name__ == "__main__":
    main()
