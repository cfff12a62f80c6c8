"""Timing and output for the Python benchmarks. tests/bench/table.h prints the same table."""

import contextlib
import subprocess
import time


def print_row(label, value, baseline_label, baseline_value, unit, target=""):
    """Both values are in `unit`. The ratio is `value / baseline_value`, and `target` bounds it."""
    print(f"| {label} | {value:.4g} {unit} | {baseline_label} | {baseline_value:.4g} {unit} "
          f"| {value / baseline_value:.3g} | {target} |", flush=True)


def measure_seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


@contextlib.contextmanager
def serve_command(*command):
    """Runs a server that prints its address on its first line, and yields that address."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()
