"""An energy-balance model of a board with two heaters and two thermometers, like the TCLab.

Each heater loses heat to the room and to the other by convection and radiation, and its sensor
follows it with a first-order lag. The constants are physical ones; nothing is fitted to a log.
"""

import math
import random

ENVIRONMENT = {
    "states": ["t1", "t2"],
    "actions": ["q1", "q2"],
    "sample_time": 1,
    "action_min": [0, 0],
    "action_max": [100, 100],
}

WATTS_PER_PERCENT = (0.01, 0.0075)
HEAT_CAPACITY = 2.0  # J/K
OPEN_AREA = 1e-3  # m²
FACING_AREA = 2e-4  # m²
CONVECTION = 10.0  # W/(m² K)
RADIATION = 0.9 * 5.67e-8  # W/(m² K⁴)
SENSOR_TIME_CONSTANT = 18.0  # s


def _compute_heat_flux(hot, cold):
    return CONVECTION * (hot - cold) + RADIATION * ((hot + 273.15) ** 4 - (cold + 273.15) ** 4)


class Heater:
    """Temperatures are in °C. `temperatures` has the true values, and `read` adds sensor noise."""

    def __init__(self, seed=0, ambient=21.0, noise_std=0.05):
        self.ambient = ambient
        self.noise_std = noise_std
        self.temperatures = [ambient, ambient]
        self._heater_temperatures = [ambient, ambient]
        self._rng = random.Random(seed)

    def read(self):
        return [t + self._rng.gauss(0, self.noise_std) for t in self.temperatures]

    def step(self, heat):
        """Holds `heat`, in percent, for a second, and returns the new measurement."""
        exchanged_power = FACING_AREA * _compute_heat_flux(*self._heater_temperatures)
        for i, gained_power in enumerate((-exchanged_power, exchanged_power)):
            power = WATTS_PER_PERCENT[i] * min(max(float(heat[i]), 0.0), 100.0)
            lost_power = OPEN_AREA * _compute_heat_flux(self._heater_temperatures[i], self.ambient)
            self._heater_temperatures[i] += (power + gained_power - lost_power) / HEAT_CAPACITY
            sensor_error = self._heater_temperatures[i] - self.temperatures[i]
            self.temperatures[i] -= sensor_error * math.expm1(-1 / SENSOR_TIME_CONSTANT)
        return self.read()


def generate_step_test(step_count=1200, seed=0, **options):
    """Returns an open-loop log: rows of measurements, and of the heat applied after each."""
    heater, level_rng = Heater(seed, **options), random.Random(seed + 1)
    states, actions, heat = [heater.read()], [], [0.0, 0.0]
    for step in range(step_count):
        if step % 40 == 0:
            heat[step // 40 % 2] = level_rng.uniform(0, 80)
        actions.append(list(heat))
        states.append(heater.step(heat))
    return states[:-1], actions
