"""Steps through a real server, compared with an echo of the same messages from the same driver."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fpd
import step_load
from support.benchmark import print_row, serve_command
from support.paths import PROGRAM_DIRECTORY

NUMPY_SERVER = Path(__file__).with_name("numpy_server.py")
ROUNDS = 5


def compare_runs(client, *runs, rounds=ROUNDS):
    """Each run is (address, spec, options). They alternate, and each result is a median."""
    results = [[step_load.wait_for_result(step_load.start_load(client, address, spec, **options))
                for address, spec, options in runs] for _ in range(rounds)]
    return [step_load.LoadResult(*map(statistics.median, zip(*run))) for run in zip(*results)]


def time_cli_step(address, spec, directory, steps=5000):
    """Returns the median round trip of a line through `fpd run`, in microseconds."""
    path = Path(directory, "spec.json")
    path.write_text(json.dumps(spec, default=lambda array: array.tolist()))
    latencies = []
    with subprocess.Popen([PROGRAM_DIRECTORY / "fpd", "run", path, "--server", address],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as run:
        for step in range(steps):
            start = time.perf_counter()
            os.write(run.stdin.fileno(), b'{"state": [0.001, 0.002, %de-6, 0.004]}\n' % step)
            assert b'"ok"' in run.stdout.readline()
            latencies.append(1e6 * (time.perf_counter() - start))
    return statistics.median(latencies)


def time_one_stream(client, echo, synced_echo, directory):
    deferred, synced = step_load.make_spec("p", durability="deferred"), step_load.make_spec("p")
    large = step_load.make_spec("large", 40, 10, durability="deferred")
    fpd_address, short_run = client.address, {"seconds": 0.5}
    served, bare, library, big, served_synced, bare_synced = compare_runs(
        client, (fpd_address, deferred, short_run), (echo, deferred, short_run),
        (fpd_address, deferred, {**short_run, "driver": "library"}),
        (fpd_address, large, short_run), (fpd_address, synced, short_run),
        (synced_echo, synced, short_run))
    print_row("One `exact` stream, deferred: median", served.median, "bare echo", bare.median, "µs",
              "≤ 1.3")
    print_row("The same: 99th percentile", served.p99, "bare echo", bare.p99, "µs", "≤ 2")
    print_row("The same through the C++ client: median", library.median, "bare echo", bare.median,
              "µs")
    print_row("The same through `fpd run`: median", time_cli_step(fpd_address, deferred, directory),
              "bare echo", bare.median, "µs")
    print_row("The same with 40 states and 10 actions", big.median, "bare echo", bare.median, "µs")
    print_row("One `exact` stream, synced: median", served_synced.median,
              "echo with a synced commit", bare_synced.median, "µs", "≤ 1.3")

    for interval_seconds in (1, 5):
        runs = []
        for address in (fpd_address, echo):
            runs.append(
                step_load.start_load(client, address, deferred, seconds=7.5 * interval_seconds,
                                     interval_seconds=interval_seconds))
            time.sleep(interval_seconds / 2)
        served, bare = map(step_load.wait_for_result, runs)
        print_row(f"A deferred step after a pause of {interval_seconds} s", served.median,
                  "bare echo", bare.median, "µs", "≤ 2")


def time_many_streams(client, echo, numpy_server):
    spec, many = step_load.make_spec("p"), {"streams": 64}
    served, bare, python, batches = compare_runs(
        client, (client.address, spec, many), (echo, spec, many), (numpy_server, spec, many),
        (client.address, spec, {"streams": 4, "sessions": 250}), rounds=3)
    print_row("64 streams, synced", served.rate / 1e3, "bare echo", bare.rate / 1e3, "k/s", "≥ 0.6")
    print_row("The same", served.rate / 1e3, "grpcio and NumPy", python.rate / 1e3, "k/s", "≥ 8")
    print_row("1,000 sessions in four batches, synced", batches.rate / 1e3, "bare echo, 64 streams",
              bare.rate / 1e3, "k/s", "≥ 3")


def main():
    with (fpd.local() as client, tempfile.TemporaryDirectory() as directory,
          serve_command(step_load.STEP_TOOL, "echo") as echo,
          serve_command(step_load.STEP_TOOL, "echo", f"{directory}/echo.db") as synced_echo,
          serve_command(sys.executable, NUMPY_SERVER) as numpy_server):
        time_many_streams(client, echo, numpy_server)
        time_one_stream(client, echo, synced_echo, directory)


if __name__ == "__main__":
    main()
