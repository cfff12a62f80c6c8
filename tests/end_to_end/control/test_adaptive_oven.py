"""`adaptive` tracks a previewed ramp on a slow oven, starting from a closed-loop log."""

import functools

import numpy as np
import pytest
from scipy import optimize

from support.plants import oven

# Wait a minute, ramp to 150 °C at 0.5 °C/s and on to 180 °C at a third of that rate, then hold.
PROFILE = np.interp(
    np.arange(1200) * oven.SAMPLE_TIME, [60, 310, 490], [oven.AMBIENT_TEMPERATURE, 150, 180])


def track_profile(plant, controller):
    """Returns the RMS error, and a log with a row of (measurement, power) per step."""
    errors, log = [], []
    for step, setpoint in enumerate(PROFILE):
        errors.append(plant.temperature - setpoint)
        measurement = plant.read()
        power = min(max(controller(step, measurement), 0), 100)
        plant.step(power)
        log.append((measurement, power))
    return np.sqrt(np.mean(np.square(errors))), np.array(log)


class Pid:
    """A PID controller with a filtered derivative, and conditional integration as anti-windup."""

    def __init__(self, gain, integral_time, derivative_time):
        self.gain, self.integral_time, self.derivative_time = gain, integral_time, derivative_time
        self.integral = self.filtered = 0.0

    def __call__(self, step, measurement):
        error = PROFILE[step] - measurement
        derivative = (error - self.filtered) / (oven.SAMPLE_TIME + self.derivative_time / 10)
        self.filtered += oven.SAMPLE_TIME * derivative
        power = self.gain * (error + self.integral + self.derivative_time * derivative)
        if 0 < power < 100 or (power >= 100) == (error < 0):
            self.integral += oven.SAMPLE_TIME * error / self.integral_time
        return power


@functools.cache
def compute_best_pid_error(fit):
    """Returns the RMS error of a PID that is tuned on the same run that scores it."""
    return optimize.minimize(
        lambda log_tuning: track_profile(oven.Oven(fit), Pid(*np.exp(log_tuning)))[0],
        np.log([15, 50, 12]), method="Nelder-Mead", options={"maxfev": 120}).fun


def compute_error_ratio(client, name, fit, log):
    """Returns the RMS error of `adaptive` after importing `log`, over that of the best PID."""
    spec = {"environment": {"name": name, **oven.ENVIRONMENT},
            "ideal": {"state": {"mean": [50], "std": [0.25]}, "action": {"std": [20]}},
            "session": {"scratch": True, "action": "mean", "seed": 1}}
    client.apply(spec)
    client.history.add(name, log[:, :1], log[:, 1:])
    with client.session(spec) as session:
        def compute_power(step, measurement):
            preview = PROFILE[np.minimum(np.arange(step + 1, step + 121), len(PROFILE) - 1), None]
            decision = session.step([measurement], setpoint=[PROFILE[step]], preview=preview)
            return decision.action.item()
        error, _ = track_profile(oven.Oven(fit), compute_power)
    print(f"error {error:.2f} °C; the PID's {compute_best_pid_error(fit):.2f} °C")
    return error / compute_best_pid_error(fit)


@pytest.fixture
def measured_log(shared_directory):
    """The log includes a sensor failure, and the spec declares no sensor range."""
    return np.loadtxt(shared_directory / "logs/reflow_oven_closed_loop.log", delimiter=",",
                      skiprows=3, usecols=(2, 4))


def test_measured_log_halves_the_error_of_a_tuned_pid(client, name, measured_log):
    assert compute_error_ratio(client, name, oven.BEST_FIT, measured_log) <= 0.5


@pytest.mark.parametrize("fit", [oven.BEST_FIT, oven.EQUAL_LAGS_FIT], ids=["best", "equal_lags"])
@pytest.mark.parametrize("tuning", [(3, 100, 0), (15, 10, 20), (28, 11, 15)], ids=str)
def test_simulated_log_under_any_pid_halves_the_error_of_a_tuned_pid(client, name, fit, tuning):
    _, log = track_profile(oven.Oven(fit, seed=1), Pid(*tuning))
    assert compute_error_ratio(client, name, fit, log) <= 0.5


def test_log_of_a_faster_oven_still_outperforms_a_tuned_pid(client, name, measured_log):
    assert compute_error_ratio(client, name, oven.EQUAL_LAGS_FIT, measured_log) < 1
