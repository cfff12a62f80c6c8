"""`fpd identify`: ARX identification from a history."""

import json

import numpy as np
import pytest
from scipy import signal

import fpd


def create_siso_environment(client, name, **environment):
    client.apply({"environment": {"name": name, "states": ["y"], "actions": ["u"], **environment}})


def identify_log(client, name, y, u, **environment):
    create_siso_environment(client, name, **environment)
    client.history.add(name, y[:, None], u[:, None])
    return client.history.identify(name)


def make_white_noise(step_count=600, seed=0):
    return np.random.default_rng(seed).normal(size=step_count)


def test_coefficients_are_aligned_with_their_lags(client, name):
    u = make_white_noise()
    model = identify_log(client, name, signal.lfilter([0, 1, -2, 3], [1, -0.5], u), u)
    expected = {"y(k-1)": 0.5, "u(k-1)": 1, "u(k-2)": -2, "u(k-3)": 3}
    assert model.lags == 3 and not model.warnings
    np.testing.assert_allclose(model.coefficients[0],
                               [expected.get(term, 0) for term in model.regressors], atol=1e-7)


def test_operating_point_does_not_bias_the_steady_state_gain(client, name):
    y = signal.lfilter([0, 1], [1, -0.5], make_white_noise() + 10)
    model = identify_log(client, name, y, make_white_noise(), sample_time=2)
    assert model.steady_gains.item() == pytest.approx(2)
    assert model.coefficients[0, 0] == pytest.approx(10)
    assert model.time_constants.item() == pytest.approx(2 / np.log(2))


def test_dead_time_and_time_constant_match_the_step_response(client, name):
    pole = np.exp(-1 / 20)
    y = signal.lfilter([0] * 6 + [-3 * (1 - pole)], [1, -pole], make_white_noise())
    model = identify_log(client, name, y, make_white_noise(), sample_time=2)
    assert (model.dead_times.item(), model.lag_times.item()) == pytest.approx((10, 40), abs=0.05)


def test_historian_compression_is_not_reported_as_outliers(client, name):
    """The historian stores a sample that has changed by 0.4, and the sample before it."""
    u, load = np.repeat(make_white_noise(10), 300), 0.5 * np.sin(np.arange(3000) / 40)
    y = signal.lfilter([0, 0.05], [1, -0.95], 5 * u) + load + 0.1 * make_white_noise(3000, seed=1)
    held = y.copy()
    for t in range(1, len(y) - 1):
        if max(abs(y[t:t + 2] - held[t - 1])) < 0.4:
            held[t] = held[t - 1]
    model = identify_log(client, name, held, u)
    assert not model.warnings and model.steady_gains.item() == pytest.approx(5, rel=0.03)


def test_free_run_error_exceeds_one_step_error_on_a_slow_plant(client, name):
    y = signal.lfilter([0, 0.01], [1, -0.99],
                       make_white_noise(4000) + 3 * make_white_noise(4000, seed=1))
    model = identify_log(client, name, y, make_white_noise(4000))
    assert model.one_step_error.item() == pytest.approx(0.03, rel=0.05)
    assert model.repeat_last_error.item() == pytest.approx(np.diff(y[1999:]).std(), rel=0.01)
    assert model.free_run_error.item() > 4 * model.one_step_error.item()


def compute_free_run_error(y, u, a, b, constant):
    half, denominator = len(y) // 2, np.r_[1, -a]
    forcing = signal.lfilter(np.r_[0, b], 1, u)[half:] + constant
    initial_conditions = signal.lfiltic([1], denominator, y[half - 1::-1][:len(a)])
    simulated = signal.lfilter([1], denominator, forcing, zi=initial_conditions)[0]
    return np.sqrt(np.mean((simulated - y[half:]) ** 2))


def compute_plain_arx_error(y, u, output_order, input_order):
    half, first = len(y) // 2, max(output_order, input_order)
    columns = [
        series[first - lag:half - lag] for series, order in ((y, output_order), (u, input_order))
        for lag in range(1, order + 1)]
    fit = np.linalg.lstsq(np.c_[np.transpose(columns), np.ones(half - first)], y[first:half],
                          rcond=None)[0]
    return compute_free_run_error(y, u, fit[:output_order], fit[output_order:-1], fit[-1])


@pytest.mark.parametrize("log, options", [("daisy_hair_dryer.dat", {}),
                                          ("dc_motor_prbs.csv", {"delimiter": ",", "skiprows": 1})])
def test_measured_logs_are_simulated_as_well_as_by_the_best_arx(client, name, shared_directory, log,
                                                                options):
    u, y = np.loadtxt(shared_directory / "logs" / log, usecols=(0, 1), unpack=True, **options)
    reported = identify_log(client, name, y, u).free_run_error.item()
    first = identify_log(client, f"{name}-half", y[:len(y) // 2], u[:len(y) // 2]).coefficients[0]
    error = compute_free_run_error(y, u, first[1::2], first[2::2], first[0])
    best_arx_error = min(compute_plain_arx_error(y, u, order, order) for order in range(1, 41))
    print(f"{log}: free-run error {error:.4f}; best plain ARX in hindsight {best_arx_error:.4f}")
    assert reported == pytest.approx(error, rel=0.01)
    assert error <= best_arx_error


def test_sensor_failure_is_left_out_of_the_fit(client, name, shared_directory):
    log = np.loadtxt(shared_directory / "logs/reflow_oven_closed_loop.log", delimiter=",",
                     skiprows=3)
    create_siso_environment(client, name)
    source = client.history.add(name, log[:, [2]], log[:, [4]]).source
    client.history.exclude(name, source, include=True)  # The import had excluded the outliers.
    with_fault = client.history.identify(name)
    fault_free = identify_log(client, f"{name}-fault-free", log[:1234, 2], log[:1234, 4])
    assert any("steps with outliers" in warning for warning in with_fault.warnings)
    assert with_fault.steady_gains.item() == pytest.approx(fault_free.steady_gains.item(), rel=0.15)


def test_unidentifiable_model_gives_a_warning(client, name):
    y = signal.lfilter([1], [1, -0.6], make_white_noise())
    assert "u never varied" in identify_log(client, f"{name}-1", y, np.ones(600)).warnings[0]
    assert "u is collinear with" in identify_log(client, f"{name}-2", y, -0.5 * y).warnings[0]
    unrelated = identify_log(client, f"{name}-3", y, make_white_noise(seed=1))
    assert "steady gain of u" in unrelated.warnings[0]
    u = make_white_noise()
    integrator = identify_log(client, f"{name}-4", signal.lfilter([0, 1], [1, -1], u), u)
    assert "integrates" in integrator.warnings[0]


def test_errors_name_the_reason_for_no_fit(client, name):
    create_siso_environment(client, name)
    with pytest.raises(fpd.FailedPrecondition, match="0 usable steps"):
        client.history.identify(name)
    with pytest.raises(fpd.InvalidArgument, match="lags is 41"):
        client.history.identify(name, lags=41)
    with pytest.raises(fpd.NotFound, match="absent"):
        client.history.identify(name, "absent")


def test_command_prints_the_model(client, cli, name):
    u = make_white_noise()
    identify_log(client, name, signal.lfilter([0, 1], [1, -0.5], u), u)
    text = cli("identify", name).stdout
    assert all(part in text for part in ("STEADY GAIN", "u(k-1)", "FREE RUN", "REPEAT LAST"))
    model = json.loads(cli("identify", name, "--lags", 2, "--json").stdout)
    assert model["lags"] == 2 and model["steady_gains"] == [[pytest.approx(2)]]
