"""`fpd simulate`: its plants, its costs, and its isolation from running sessions."""

import io
import json
import os
import subprocess

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from support.cli import copy_example_spec, get_error, run_json, write_scalar_spec
from support.paths import PROGRAM_DIRECTORY
from support.plants.pendulum import compute_next_state


def export_table(cli, name):
    return np.genfromtxt(io.StringIO(cli("export", name).stdout), delimiter=",", names=True)


def count_stored_steps(cli, name):
    return run_json(cli, "environments", "show", name)["steps"]


def test_noise_free_helicopter_cost_matches_lqr(cli, name, tmp_path):
    spec = copy_example_spec(tmp_path, "helicopter", name)
    spec.write_text(spec.read_text().replace("    noise:", "    # noise:"))
    result = run_json(cli, "simulate", spec, "--start", "0.75,0,-0.5,1", "--steps", 201)
    mean, sampled = result["runs"]
    assert (mean["action"], sampled["action"]) == ("mean", "sample")
    assert result["cost"] == mean["cost"]
    assert 2 * mean["total_cost"] == pytest.approx(2.5583, abs=1e-4)
    assert count_stored_steps(cli, name) == 0


def test_action_spread_matches_the_design(cli, name, tmp_path):
    spec = copy_example_spec(tmp_path, "karny", name)
    design = run_json(cli, "design", spec)
    sampled, mean = run_json(cli, "simulate", spec, "--steps", 4000)["runs"]
    assert sampled["action_std"] == pytest.approx(design["action_std_sampled"], rel=0.05)
    assert mean["action_std"] == pytest.approx(design["action_std_mean"], rel=0.05)


def test_strategies_share_common_random_numbers(cli, name, tmp_path):
    spec = write_scalar_spec(tmp_path, name, model={"noise": {"std": [1]}})
    gain = run_json(cli, "design", spec)["gain"][0][0]
    flags = ("--strategy", "exact,pd,random", "--gain", gain, "--episodes", 3)
    exact, pd_run, random_run = run_json(cli, "simulate", spec, *flags)["runs"]
    assert pd_run["cost"] == pytest.approx(exact["cost"], rel=1e-9)
    assert random_run["cost"] > 2 * exact["cost"]
    assert run_json(cli, "simulate", spec, *flags, "--seed", 1)["cost"] != exact["cost"]


def test_continuous_model_with_a_delay_and_a_disturbance_is_simulated(cli, name, tmp_path):
    model = {"A": [[-2]], "B": [[3]], "E": [[5]], "constant": [1], "continuous": True, "delay": 2}
    spec = write_scalar_spec(tmp_path, name, model=model, sample_time=0.7, disturbances=["load"])
    cli("simulate", spec, "--strategy", "random", "--disturbances", 0.2, "--record")
    rows = export_table(cli, name)
    x, a, decay = rows["x"], rows["a"], np.exp(-2 * 0.7)
    np.testing.assert_allclose(x[3:], decay * x[2:-1] + (1 - decay) * (3 * a[:-3] + 2) / 2)


def test_holding_a_setpoint_costs_nothing(cli, name, tmp_path):
    spec = write_scalar_spec(tmp_path, name, ideal={"state": {"mean": [10], "precision": [1]}})
    assert run_json(cli, "simulate", spec, "--start", 10)["cost"] == pytest.approx(0, abs=1e-10)


def test_integrator_with_a_load_starts_at_zero_and_its_steady_action_is_free(cli, name, tmp_path):
    spec = write_scalar_spec(tmp_path, name, model={"A": [[1]], "B": [[0.01]], "constant": [-0.3]},
                             ideal={"state": {"mean": [7], "precision": [1]}})
    assert run_json(cli, "simulate", spec, "--steps", 1)["runs"][0]["error"] == pytest.approx([7])
    assert run_json(cli, "simulate", spec, "--start", 7)["cost"] == pytest.approx(0, abs=1e-10)


def test_another_spec_can_be_the_plant(cli, name, tmp_path):
    plant = write_scalar_spec(tmp_path, f"{name}-true", model={"A": [[0.25]]})
    cli("simulate", write_scalar_spec(tmp_path, name), "--plant", plant, "--steps", 5, "--record")
    rows = export_table(cli, name)
    assert len(rows) == 5  # The run with sampled actions is only shown.
    np.testing.assert_allclose(rows["x"][1:], 0.25 * rows["x"][:-1] + rows["a"][:-1])
    assert f"{name}-true" not in cli("environments", "list").stdout


def step_pendulum(x, torque):
    angle, rate = compute_next_state(np.arctan2(x[1], x[0]), x[2], torque)
    return np.cos(angle), np.sin(angle), rate


def step_cartpole(x, force):
    sin, cos = np.sin(x[2]), np.cos(x[2])
    acceleration, angular_acceleration = np.linalg.solve(
        [[1.1, 0.05 * cos], [cos, 2 / 3]], [force + 0.05 * x[3] ** 2 * sin, 9.8 * sin])
    return x + 0.02 * np.array([x[1], acceleration, x[3], angular_acceleration])


def step_tanks(x, pump):
    def compute_derivative(_, level):
        first, second = 0.178 * np.sqrt(2 * 981 * level)
        return (4 * pump - first) / 15.5, (first - second) / 15.5
    return np.minimum(solve_ivp(compute_derivative, (0, 2), x, rtol=1e-6).y[:, -1], 30)


def step_reactor(x, jacket):
    def compute_derivative(_, y):
        rate = 7.2e10 * np.exp(-8750 / y[1]) * y[0]
        return 1 - y[0] - rate, 350 - y[1] + 209.205 * rate + 2.09205 * (jacket - y[1])
    return solve_ivp(compute_derivative, (0, 0.05), x, rtol=1e-6).y[:, -1]


@pytest.mark.parametrize("plant, transition, signals, noise", [
    ("pendulum", step_pendulum, "cos sin rate torque", 1e-9),
    ("cartpole", step_cartpole, "position speed angle angle_rate force", 1e-9),
    ("tanks", step_tanks, "upper lower pump", 0.02),
    ("reactor", step_reactor, "concentration temperature jacket", [0.0005, 0.05]),
])
def test_built_in_plant_follows_its_equations(cli, name, tmp_path, plant, transition, signals,
                                              noise):
    spec = copy_example_spec(tmp_path, plant, name)
    cli("simulate", spec, "--plant", plant, "--strategy", "random", "--steps", 20,
        "--episodes", 5, "--record")
    rows = export_table(cli, name)
    table = np.column_stack([rows[signal] for signal in signals.split()])
    transition_rows = np.flatnonzero(np.diff(rows["episode"]) == 0)
    assert len(transition_rows) > 40
    for k in transition_rows:
        error = table[k + 1, :-1] - transition(table[k, :-1], table[k, -1])
        assert np.all(np.abs(error) < 5 * np.array(noise))


@pytest.mark.parametrize("plant", ["cartpole", "tanks", "reactor"])
def test_built_in_pd_controller_outperforms_random_actions(cli, name, tmp_path, plant):
    pd_run, random_run = run_json(cli, "simulate", copy_example_spec(tmp_path, plant, name),
                                  "--plant", plant, "--strategy", "pd,random")["runs"]
    assert pd_run["failures"] == 0 and pd_run["cost"] < random_run["cost"]


def test_lazy_swings_the_pendulum_up_from_a_temporary_log(cli, name, tmp_path):
    spec = copy_example_spec(tmp_path, "pendulum", name)
    cli("apply", spec)
    lazy, random_run = run_json(cli, "simulate", spec, "--plant", "pendulum", "--log", 4000,
                                "--strategy", "lazy,random")["runs"]
    assert lazy["cost"] < random_run["cost"] / 3
    assert count_stored_steps(cli, name) == 0


def test_simulation_uses_the_history_without_affecting_running_sessions(cli, name, tmp_path):
    model = {"noise": {"std": [0.1]}}
    live = write_scalar_spec(tmp_path, name, model=model)
    cli("simulate", live, "--strategy", "pd", "--gain", 0.3, "--record")
    flags = ("--strategy", "replay", "--action", "mean", "--start", 0.1, "--steps", 20)
    cli("run", live, "--session", "running", input='{"state": [1]}\n')
    cli("run", live, "--session", "idle")
    before = run_json(cli, "environments", "show", name)

    trial = write_scalar_spec(tmp_path, name, model=model, action_max=[5],
                              ideal={"state": {"std": [3]}})
    assert run_json(cli, "simulate", trial, *flags)["runs"][0]["action_std"][0] > 0.01
    by_name = json.dumps({"environment": {"name": name}, "ideal": {"name": "calm", "version": 1}})
    assert run_json(cli, "simulate", "-", *flags, input=by_name)["cost"] > 0
    assert run_json(cli, "environments", "show", name) == before
    assert run_json(cli, "ideals", "show", name, "calm")["version"] == 1


def test_table_and_report_have_the_same_labels(cli, name, tmp_path):
    page = tmp_path / "report.html"
    table = cli("simulate", copy_example_spec(tmp_path, "helicopter", name), "--report",
                page).stdout
    for label in ("exact, mean", "exact, sampled", "cost a step", "lateral: movement (std)"):
        assert label in table and label in page.read_text()
    assert page.read_text().count("<figure data-chart") == 1 + 4 + 2


@pytest.mark.parametrize("flags, expected_error", [
    ("--steps 0", "--steps"),
    ("--steps 1000000000000", "numbers"),
    ("--strategy best", "best"),
    ("--strategy pd", "--gain"),
    ("--start 1,2", "--start"),
    ("--start nan", "--start"),
    ("--plant crane", "pendulum"),
    ("--plant pendulum", "3 states"),
    ("--report /absent/report.html", "/absent/report.html"),
])
def test_errors_name_their_cause(cli, name, tmp_path, flags, expected_error):
    assert expected_error in get_error(cli, "simulate", write_scalar_spec(tmp_path, name),
                                       *flags.split())


def test_environment_without_a_model_needs_a_plant(cli, name, tmp_path):
    assert "--plant" in get_error(cli, "simulate", copy_example_spec(tmp_path, "tanks", name))


@pytest.mark.parametrize("command", ["design", "simulate"])
def test_design_and_simulate_need_no_server(name, tmp_path, command):
    spec = copy_example_spec(tmp_path, "helicopter", name)
    # In a new network namespace, the default address cannot reach a real server.
    in_network_namespace = [
        "unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]
    if subprocess.run([*in_network_namespace, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    result = subprocess.run(
        [*in_network_namespace, PROGRAM_DIRECTORY / "fpd", command, spec, "--json"],
        env={**os.environ, "TMPDIR": str(tmp_path)}, capture_output=True)
    assert json.loads(result.stdout)["cost"] > 0
    assert b"private" in result.stderr
    assert list(tmp_path.iterdir()) == [spec]
