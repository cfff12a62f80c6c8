"""A reflow oven, fitted by least squares to P. Rapp's log of one (pfrapp/reflow-oven).

Heat passes through two lags to the chamber, which loses it by conduction and radiation.
"""

import random
from collections import namedtuple

ENVIRONMENT = {"states": ["temperature"], "actions": ["power"], "sample_time": 0.5,
               "action_min": [0], "action_max": [100]}

SAMPLE_TIME = 0.5  # s
AMBIENT_TEMPERATURE = 25.0  # °C
RESOLUTION = 0.25  # °C

# The units are K/s per percent, s, s, s and 1/(s K³). Simulated from the logged power, BEST_FIT has
# an RMS error of 1.7 °C over the log's first 1,234 measurements. EQUAL_LAGS_FIT constrains both
# lags to be equal, has an RMS error of 2.6 °C, and responds more slowly than the oven.
Fit = namedtuple("Fit", "heating element_lag air_lag cooling radiation")
BEST_FIT = Fit(0.0141, 26.5, 0.6, 238, 9.05e-13)
EQUAL_LAGS_FIT = Fit(0.01098, 12.2, 12.2, 670, 5.87e-12)


class Oven:
    def __init__(self, fit, seed=0):
        self.temperature = AMBIENT_TEMPERATURE
        self._fit = fit
        self._element = self._air = 0.0
        self._rng = random.Random(seed)

    def read(self):
        noisy = self.temperature + self._rng.gauss(0, 0.2)
        return RESOLUTION * round(noisy / RESOLUTION)

    def step(self, power):
        fit = self._fit
        radiated = (self.temperature + 273.15) ** 4 - (AMBIENT_TEMPERATURE + 273.15) ** 4
        conducted = self.temperature - AMBIENT_TEMPERATURE
        heat_loss = conducted / fit.cooling + fit.radiation * radiated
        self._element += SAMPLE_TIME * (min(max(power, 0), 100) - self._element) / fit.element_lag
        self._air += SAMPLE_TIME * (self._element - self._air) / fit.air_lag
        self.temperature += SAMPLE_TIME * (fit.heating * self._air - heat_loss)
