"""An adapter that uses a Gymnasium environment as the plant."""

import itertools
from typing import Any

import numpy as np

from fpd.errors import InvalidArgument
from fpd.record import Array
from fpd.session import Session


class Gym:
    """Wraps an `env` with a Box observation space and a Box or Discrete action space."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self._is_discrete = hasattr(env.action_space, "start") and hasattr(env.action_space, "n")
        if not hasattr(env.observation_space, "low"):
            raise InvalidArgument(f"observations must be a Box, not {env.observation_space}")
        if not self._is_discrete and not hasattr(env.action_space, "low"):
            raise InvalidArgument(f"actions must be a Box or Discrete, not {env.action_space}")

    def environment(self, name: str, **keys: Any) -> dict[str, Any]:
        """Returns a spec's `environment` with the spaces' limits. `keys` add or override keys."""
        states, actions = self.env.observation_space, self.env.action_space
        if self._is_discrete:
            limits = {"action_choices": (actions.start + np.arange(actions.n)).reshape(-1, 1)}
        else:
            limits = {"action_min": _convert_bound(actions.low),
                      "action_max": _convert_bound(actions.high)}
        return {"name": name, "states": [f"x{i}" for i in range(states.low.size)],
                "actions": [f"a{i}" for i in range(1 if self._is_discrete else actions.low.size)],
                "state_min": _convert_bound(states.low), "state_max": _convert_bound(states.high),
                "frozen_after": 0,  # A simulated measurement can repeat exactly.
                **limits, **keys}

    def explore(self, steps: int, seed: int | None = None) -> dict[str, Any]:
        """Returns a log of `steps` random actions, as keyword arguments of `History.add`."""
        self.env.action_space.seed(seed)
        episode, state = 0, self.env.reset(seed=seed)[0]
        rows = []
        for remaining_steps in reversed(range(steps)):
            action = self.env.action_space.sample()
            rows.append((episode, np.array(state).ravel(), np.ravel(action)))
            state, _, terminated, truncated, _ = self.env.step(action)
            if terminated or truncated or not remaining_steps:
                rows.append((episode, np.array(state).ravel(), np.full(np.size(action), np.nan)))
                episode, state = episode + 1, self.env.reset()[0]
        return dict(zip(("episodes", "states", "actions"), map(np.array, zip(*rows))))

    def run(self, session: Session, seed: int | None = None, steps: int | None = None) -> float:
        """Runs one episode of at most `steps` steps under `session`. Returns the total reward."""
        decision = session.step(self.env.reset(seed=seed)[0], new_episode=True)
        total_reward = 0.0
        for _ in itertools.islice(itertools.count(), steps):
            action = self._convert_action(decision.action)
            state, reward, terminated, truncated, _ = self.env.step(action)
            total_reward += float(reward)
            decision = session.step(state, applied=action)
            if terminated or truncated:
                break
        return total_reward

    def _convert_action(self, action: Array) -> Any:
        space = self.env.action_space
        if self._is_discrete:
            return round(action[0])
        return action.astype(space.dtype).reshape(space.shape)


def _convert_bound(bound: Array) -> Array:
    """Maps the largest float32, which some spaces use for an absent bound, to infinity."""
    bound = bound.astype(float).ravel()
    return np.where(np.abs(bound) < np.finfo(np.float32).max, bound, np.copysign(np.inf, bound))
