"""Gymnasium's Pendulum-v1, for machines without Gymnasium.

The equations, reward, initial distribution, time limit and random streams are Gymnasium's, so a
seed gives the same episode in both. The interface is the part of gymnasium.Env that fpd.Gym uses.
"""

import numpy as np

TIME_STEP = 0.05  # s
MAX_TORQUE = 2.0  # N m
MAX_RATE = 8.0  # rad/s
EPISODE_STEPS = 200


def compute_next_state(angle, rate, torque):
    """A uniform rod of 1 m and 1 kg under a gravity of 10 m/s². The angle is 0 when upright."""
    rate = np.clip(rate + (15 * np.sin(angle) + 3 * torque) * TIME_STEP, -MAX_RATE, MAX_RATE)
    return angle + rate * TIME_STEP, rate


class Box:
    """The space of vectors within [-high, high]."""

    dtype = np.float32

    def __init__(self, high):
        self.high = np.array(high, self.dtype)
        self.low = -self.high
        self.shape = self.high.shape
        self._rng = np.random.default_rng()

    def seed(self, seed):
        self._rng = np.random.default_rng(seed)

    def sample(self):
        return self._rng.uniform(self.low, self.high).astype(self.dtype)


class Pendulum:
    def __init__(self):
        self.observation_space = Box([1, 1, MAX_RATE])
        self.action_space = Box([MAX_TORQUE])
        self._rng = np.random.default_rng()
        self._angle = self._rate = 0.0
        self._step_count = 0

    def reset(self, seed=None):
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._angle, self._rate = self._rng.uniform([-np.pi, -1], [np.pi, 1])
        self._step_count = 0
        return self._get_observation(), {}

    def step(self, action):
        """Returns the observation, reward, terminated, truncated and info."""
        torque = np.clip(action, -MAX_TORQUE, MAX_TORQUE)[0]
        wrapped_angle = (self._angle + np.pi) % (2 * np.pi) - np.pi
        cost = wrapped_angle ** 2 + 0.1 * self._rate ** 2 + 0.001 * torque ** 2
        self._angle, self._rate = compute_next_state(self._angle, self._rate, torque)
        self._step_count += 1
        return self._get_observation(), -cost, False, self._step_count >= EPISODE_STEPS, {}

    def _get_observation(self):
        return np.array([np.cos(self._angle), np.sin(self._angle), self._rate], np.float32)
