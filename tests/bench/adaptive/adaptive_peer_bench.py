"""An `adaptive` step, compared with least squares on the last 200 steps and control.dlqr."""

import os
import subprocess
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import control  # noqa: E402
import numpy as np  # noqa: E402

from support.benchmark import print_row  # noqa: E402
from support.paths import BUILD_DIRECTORY  # noqa: E402

TOOL = BUILD_DIRECTORY / "bench" / "adaptive_tool"
WINDOW = 200


def time_baseline(n, m):
    """Returns the median seconds per step, with `n` states and `m` actions."""
    rng = np.random.default_rng(n)
    A = 0.5 * (np.eye(n) + rng.normal(size=(n, n)) / n ** 0.5)
    B = rng.normal(size=(n, m))
    regressors, targets = np.zeros((WINDOW, n + m + 1)), np.zeros((WINDOW, n))
    state, seconds = np.zeros(n), []
    for step in range(3 * WINDOW):
        action = rng.normal(size=m)
        if step >= WINDOW:
            start = time.perf_counter()
            fit = np.linalg.lstsq(regressors, targets, rcond=None)[0].T
            action -= control.dlqr(fit[:, :n], fit[:, n:-1], np.eye(n), np.eye(m))[0] @ state
            seconds.append(time.perf_counter() - start)
        regressors[step % WINDOW] = np.r_[state, action, 1]
        state = targets[step % WINDOW] = A @ state + B @ action + 0.1 * rng.normal(size=n)
    return np.median(seconds)


for n, m in ((4, 2), (12, 4)):
    runs = [subprocess.check_output([TOOL, str(n), str(m)]).split() for _ in range(9)]
    early, late = np.median(np.array(runs, float), axis=0)
    baseline = ("NumPy least squares and control.dlqr", time_baseline(n, m) * 1e6, "µs", "≤ 0.05")
    print_row(f"An `adaptive` step, {n} states, mean of the first 1,000", early * 1e6, *baseline)
    print_row(f"An `adaptive` step, {n} states, mean of the next 9,000", late * 1e6, *baseline)
