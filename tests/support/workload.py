"""Simulated plants that keep stepping while a test injects faults into their servers."""

import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from support.polling import wait_until

A = np.array([[0.9, 0.2], [-0.1, 0.8]])
B = np.array([[0.1], [0.5]])
NOISE_STD = 0.1


def make_spec(name, state_mean=None, **environment):
    return {"environment": {"name": name, "states": ["level", "flow"], "actions": ["valve"],
                            "model": {"A": A, "B": B, "noise": {"std": [NOISE_STD, NOISE_STD]}},
                            **environment},
            "ideal": {"name": "steady", "state": {"mean": state_mean, "std": [0.3, 1]},
                      "action": {"std": [1]}}}


def make_options(session_count, **options):
    """Returns session options that cycle through the strategies that resume bit for bit."""
    strategies = itertools.cycle(["exact", "approximate", "adaptive"])
    return [{"strategy": next(strategies), **options} for _ in range(session_count)]


class PlantGroup:
    """A batch of one environment's sessions in closed loop, which records each state and action."""

    def __init__(self, client, spec, session_options):
        self.environment = spec["environment"]["name"]
        self.states, self.actions = [], []
        self._names = [f"plant-{i:02}" for i in range(len(session_options))]
        self._batch = client.batch([{**spec, "session": {"seed": seed, **options}}
                                    for seed, options in enumerate(session_options)], self._names)
        self._rng = np.random.default_rng(0)
        self._state = np.ones((len(session_options), len(A)))

    @property
    def step_count(self):
        return len(self.actions)

    def step(self):
        action = self._batch.step(self._state).action
        self.states.append(self._state)
        self.actions.append(action)
        noise = self._rng.normal(0, NOISE_STD, self._state.shape)
        self._state = self._state @ A.T + action @ B.T + noise

    def check_history(self, client):
        """Asserts that each step is stored exactly once, as recorded, in one episode."""
        self._batch.flush()
        log = client.history.export(self.environment)
        assert len(log) == self.step_count * len(self._names)
        states, actions = np.array(self.states), np.array(self.actions)
        for i, name in enumerate(self._names):
            rows = log.sources == name
            np.testing.assert_array_equal(log.steps[rows], np.arange(self.step_count))
            np.testing.assert_array_equal(log.states[rows], states[:, i])
            np.testing.assert_array_equal(log.advised[rows], actions[:, i])
            np.testing.assert_array_equal(log.actions[rows][:-1], actions[:-1, i])
            assert len(set(log.episodes[rows])) == 1

    def abort(self):
        """Stops waiting for a server that a failed test has left down."""
        self._batch._dispatcher.stop()


class BackgroundRunner(contextlib.AbstractContextManager):
    """Steps each PlantGroup on its own thread, with `interval_seconds` between steps."""

    def __init__(self, groups, interval_seconds=0):
        self._interval_seconds = interval_seconds
        self._stop_event = threading.Event()
        self._executor = ThreadPoolExecutor(64)
        self._futures = {}
        for group in groups:
            self.add_group(group)

    def add_group(self, group):
        self._futures[group] = self._executor.submit(self._run_group, group)

    def wait_for_steps(self, groups, step_count=3):
        """Returns once each of `groups` has made `step_count` more steps."""
        for group, target in [(group, group.step_count + step_count) for group in groups]:
            wait_until(lambda: self._raise_failures() or group.step_count >= target)

    def __exit__(self, exception_type, *details):
        self._stop_event.set()
        for group in self._futures if exception_type else ():
            group.abort()
        self._executor.shutdown()
        if not exception_type:
            self._raise_failures()

    def _run_group(self, group):
        while not self._stop_event.wait(self._interval_seconds):
            group.step()

    def _raise_failures(self):
        for future in self._futures.values():
            if future.done():
                future.result()
