"""Nonlinear control problems for `lazy`, and their solutions by value iteration on a grid."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass
class NonlinearPlant:
    """Two states and one action. `transition(x1, x2, u)` takes arrays of any shape."""

    transition: Callable
    initial_bounds: tuple  # The corners of the box of initial states.
    grid_bounds: tuple  # The corners of a box that the optimal closed loop never leaves.
    action_bounds: tuple
    setpoint: tuple
    state_precision: tuple
    action_mean: float
    action_precision: float
    noise_std: float
    step_count: int

    def make_spec(self, name):
        return {"environment": {"name": name, "states": ["x1", "x2"], "actions": ["u"],
                                "action_min": self.action_bounds[:1],
                                "action_max": self.action_bounds[1:]},
                "ideal": {"state": {"mean": self.setpoint, "precision": self.state_precision},
                          "action": {"mean": [self.action_mean],
                                     "precision": [self.action_precision]}}}

    def step(self, x, u, rng):
        next_x = np.stack(self.transition(x[:, 0], x[:, 1], u), axis=-1)
        return next_x + self.noise_std * rng.standard_normal(x.shape)

    def compute_stage_cost(self, x1, x2, u):
        return (self.state_precision[0] * (x1 - self.setpoint[0]) ** 2
                + self.state_precision[1] * (x2 - self.setpoint[1]) ** 2
                + self.action_precision * (u - self.action_mean) ** 2)

    def evaluate_policy(self, policy, episode_count):
        """Returns the total cost. Every policy gets the same initial states and noise."""
        rng = np.random.default_rng(1)
        x = rng.uniform(*self.initial_bounds, (episode_count, 2))
        total = 0
        for _ in range(self.step_count):
            u = policy(x)
            x = self.step(x, u, rng)
            total += self.compute_stage_cost(x[:, 0], x[:, 1], u).sum()
        return total

    def generate_log(self, transition_count):
        """Returns arguments of history.add, for uniformly random actions."""
        rng = np.random.default_rng(0)
        return record_episodes(lambda x, u: self.step(x, u[:, 0], rng),
                               rng.uniform(*self.initial_bounds, (transition_count // 50, 2)),
                               lambda x: rng.uniform(*self.action_bounds, (len(x), 1)), 50)

    def compute_optimal_policy(self, grid_size=81):
        low, high = np.array(self.grid_bounds)

        def make_backup(x, action_count):
            """Returns candidate actions, and a function from the grid's values to their Q-values,
            which interpolates bilinearly."""
            actions = np.linspace(*self.action_bounds, action_count)
            next_x = np.broadcast_arrays(*self.transition(x[:, :1], x[:, 1:], actions))
            position = [np.clip((next_x[k] - low[k]) / (high[k] - low[k]), 0, 1 - 1e-9)
                        * (grid_size - 1) for k in (0, 1)]
            cell = position[0].astype(int) * grid_size + position[1].astype(int)
            p, q, cost = position[0] % 1, position[1] % 1, self.compute_stage_cost(*next_x, actions)
            return actions, lambda v: (
                cost + (1 - p) * ((1 - q) * v[cell] + q * v[cell + 1])
                + p * ((1 - q) * v[cell + grid_size] + q * v[cell + grid_size + 1]))

        axes = np.meshgrid(*np.linspace(low, high, grid_size).T, indexing="ij")
        _, compute_q_values = make_backup(np.stack(axes, axis=-1).reshape(-1, 2), 11)
        values = np.zeros(grid_size ** 2)
        for _ in range(self.step_count):
            values = compute_q_values(values).min(axis=1)

        def select_actions(x):
            actions, compute_q_values = make_backup(x, 81)
            return actions[compute_q_values(values).argmin(axis=1)]
        return select_actions


def record_episodes(transition, x, policy, step_count):
    """Returns arguments of history.add, with an episode from each row of `x`."""
    states, actions = [], []
    for _ in range(step_count + 1):
        states.append(x)
        actions.append(policy(x))
        x = transition(x, actions[-1])
    return {"states": np.concatenate(np.swapaxes(states, 0, 1)),
            "actions": np.concatenate(np.swapaxes(actions, 0, 1)),
            "episodes": np.repeat(np.arange(len(x)), step_count + 1)}


def step_predator_prey(prey, predators, harvest_rate):
    """The Lotka-Volterra model, in which only the predators can be harvested or stocked."""
    return (prey * np.exp(0.2 * (1 - 0.1 * prey - predators)),
            predators * np.exp(0.2 * (prey - 1 - harvest_rate)))


def step_levitation(gap, rate, current):
    """A ball under an electromagnet, whose force is proportional to (current / gap)²."""
    rate = rate + 0.1 * (1 - (current / np.maximum(gap, 0.3)) ** 2 - 0.2 * rate)
    return gap + 0.1 * rate, rate


def step_fermenter(biomass, substrate, dilution):
    """A chemostat with substrate inhibition (Haldane kinetics)."""
    substrate = np.maximum(substrate, 0)
    growth = substrate / (0.2 + substrate + substrate ** 2) * biomass
    return (biomass + 0.2 * (growth - dilution * biomass),
            substrate + 0.2 * (dilution * (2 - substrate) - growth))


PLANTS = {
    "predators": NonlinearPlant(
        step_predator_prey, initial_bounds=((0.4, 0.4), (2, 1.8)),
        grid_bounds=((0.05, 0.05), (3.5, 3)), action_bounds=(-0.4, 0.4), setpoint=(1, 0.9),
        state_precision=(1, 1), action_mean=0, action_precision=1, noise_std=0.002, step_count=80),
    "levitation": NonlinearPlant(
        step_levitation, initial_bounds=((0.7, -0.3), (1.3, 0.3)),
        grid_bounds=((0.4, -1.2), (1.7, 1.2)), action_bounds=(0, 1.7), setpoint=(1, 0),
        state_precision=(10, 1), action_mean=1, action_precision=0.5, noise_std=0.002,
        step_count=60),
    "fermenter": NonlinearPlant(
        step_fermenter, initial_bounds=((0.3, 0.05), (2, 1.8)), grid_bounds=((0, 0), (2.8, 2.2)),
        action_bounds=(0, 0.9), setpoint=(1.8, 0.2), state_precision=(1, 1),
        action_mean=0.2 / 0.44, action_precision=0.5, noise_std=0.002, step_count=80),
}
