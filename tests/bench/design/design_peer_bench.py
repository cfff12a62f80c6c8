"""Riccati designs compared with SLICOT, and steps with active limits compared with do-mpc."""

import os
import subprocess
import time
import warnings

os.environ["OPENBLAS_NUM_THREADS"] = "1"
warnings.simplefilter("ignore")  # do-mpc warns of each optional part that it lacks.

import do_mpc  # noqa: E402
import numpy as np  # noqa: E402
import slycot  # noqa: E402

from support.benchmark import measure_seconds, print_row  # noqa: E402
from support.paths import BUILD_DIRECTORY, SHARED_DIRECTORY  # noqa: E402
from support.plants import constrained  # noqa: E402

TOOL = BUILD_DIRECTORY / "bench" / "design_tool"
MPC_HORIZON = 30


def run_design_tool(job, *matrices):
    """Returns the seconds that design_tool reports for `job`, and its result."""
    text = " ".join(str(number) for matrix in map(np.atleast_2d, matrices)
                    for number in (*matrix.shape, *matrix.ravel().tolist()))
    output = subprocess.run([TOOL, job], input=text, text=True,
                            stdout=subprocess.PIPE, check=True).stdout
    seconds, *result = map(float, output.split())
    return seconds, np.array(result)


def run_fpd_loop(problem):
    """Returns the seconds per step, and the actions."""
    ones = np.ones(len(problem.U))
    seconds, actions = run_design_tool("loop", problem.A, problem.B, problem.W, problem.U,
                                       -problem.max_action * ones, problem.max_action * ones,
                                       problem.max_change * ones, problem.initial_state,
                                       problem.step_count)
    return seconds / problem.step_count, actions.reshape(problem.step_count, -1)


def measure_median_seconds(function):
    seconds = []
    while sum(seconds) < 0.2 or len(seconds) < 3:
        seconds.append(measure_seconds(function))
    return np.median(seconds)


def time_riccati(n):
    rng = np.random.default_rng(n)
    m = max(n // 4, 1)
    A, B = rng.normal(size=(n, n)), rng.normal(size=(n, m))
    A *= 1.05 / abs(np.linalg.eigvals(A)).max()
    W, U = np.eye(n), np.eye(m)
    G = B @ B.T
    solvers = {"sb02md": lambda: slycot.sb02md(n, A.copy(), G, W.copy(), "D")[0],
               "sb02od": lambda: slycot.sb02od(n, m, A, B, W, U, "D")[0]}
    slicot_seconds, fastest = min(
        (measure_median_seconds(solve), name) for name, solve in solvers.items())
    seconds, gain = run_design_tool("riccati", A, B, W, U)
    P = solvers["sb02od"]()
    np.testing.assert_allclose(gain, np.linalg.solve(U + B.T @ P @ B, B.T @ P @ A).ravel(),
                               atol=1e-7)
    print_row(f"Riccati design with its checks, {n} states", seconds * 1e6, f"SLICOT {fastest}",
              slicot_seconds * 1e6, "µs", "≤ 0.33")


def run_do_mpc_loop(problem):
    """do-mpc with the same weights, and the Riccati solution as its terminal cost."""
    model = do_mpc.model.Model("discrete")
    x = model.set_variable("_x", "x", (len(problem.W), 1))
    u = model.set_variable("_u", "u", (len(problem.U), 1))
    model.set_rhs("x", problem.A @ x + problem.B @ u)
    model.setup()
    mpc = do_mpc.controller.MPC(model)
    mpc.set_param(n_horizon=MPC_HORIZON, t_step=1, store_full_solution=False)
    mpc.settings.supress_ipopt_output()
    x, u = model.x["x"], model.u["u"]
    mpc.set_objective(lterm=x.T @ problem.W @ x + u.T @ problem.U @ u,
                      mterm=x.T @ problem.compute_terminal_weight() @ x)
    mpc.set_rterm(u=0)
    mpc.bounds["lower", "_u", "u"] = -problem.max_action
    mpc.bounds["upper", "_u", "u"] = problem.max_action
    mpc.setup()
    mpc.x0 = state = problem.initial_state
    mpc.set_initial_guess()

    actions, seconds = [], []
    for _ in range(problem.step_count):
        start = time.perf_counter()
        actions.append(mpc.make_step(state).ravel())
        seconds.append(time.perf_counter() - start)
        state = problem.A @ state + problem.B @ actions[-1]
    return np.array(seconds), np.array(actions)


def time_constrained(name, problem):
    optimal_cost = problem.compute_cost(problem.compute_optimal_actions())
    seconds, do_mpc_actions = run_do_mpc_loop(problem)
    _, actions = run_fpd_loop(problem)
    print_row(f"Cost with active limits, {name}",
              problem.compute_cost(actions) / optimal_cost, "do-mpc",
              problem.compute_cost(do_mpc_actions) / optimal_cost, "× optimum")
    # Only the steps up to the last at a limit are timed.
    problem.step_count = np.flatnonzero(
        abs(actions).max(axis=1) > 0.999 * problem.max_action)[-1] + 1
    print_row(f"A step with active limits, {name}", run_fpd_loop(problem)[0] * 1e6, "do-mpc",
              seconds[:problem.step_count].mean() * 1e6, "µs", "≤ 0.05")


def main():
    for n in (4, 12, 50, 200):
        time_riccati(n)
    time_constrained("helicopter", constrained.make_helicopter_problem())
    time_constrained("double integrator", constrained.make_double_integrator_problem())
    if SHARED_DIRECTORY.is_dir():
        time_constrained("quadrotor", constrained.make_quadrotor_problem(SHARED_DIRECTORY))


if __name__ == "__main__":
    main()
