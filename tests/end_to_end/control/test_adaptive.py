"""`adaptive` on linear plants, with no prior model."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import linalg

from support.plants.karny import A, B, OPTIMAL_COST, R, U, W, compute_rule_cost


def make_spec(name, W, U, seed, **session):
    return {"environment": {"name": name, "states": [f"x{i}" for i in range(len(W))],
                            "actions": [f"a{i}" for i in range(len(U))]},
            "ideal": {"state": {"precision": W}, "action": {"precision": U}},
            "session": {"scratch": True, "seed": seed, **session}}


def compute_excess_costs(decisions, B=B):
    """Returns each rule's cost relative to the optimal rule's, minus 1, on Kárný's plant."""
    P = linalg.solve_discrete_are(A, B, W, U)
    Q = np.linalg.inv(U + B.T @ P @ B)
    optimal_rule = SimpleNamespace(gain=Q @ B.T @ P @ A, offset=np.zeros(1), covariance=Q)
    costs = np.array([compute_rule_cost(decision, B) for decision in decisions])
    return costs / compute_rule_cost(optimal_rule, B) - 1


class PlantBatch:
    """One copy of a plant per session of `batch`, each with a zero initial state."""

    def __init__(self, batch, A=A, B=B, R=R):
        self.batch, self.A, self.B, self.noise_factor = batch, A, B, linalg.cholesky(R)
        self.rng = np.random.default_rng(0)
        self.states = np.zeros((len(batch.sessions), len(A)))
        self.peaks = np.zeros(len(self.states))

    def step(self):
        decisions = self.batch.step(self.states)
        self.states = (self.states @ self.A.T + decisions.action @ self.B.T
                       + self.rng.normal(size=self.states.shape) @ self.noise_factor)
        self.peaks = np.maximum(self.peaks, abs(self.states).max(axis=1))
        return decisions

    def run_steps(self, step_count):
        for _ in range(step_count):
            decisions = self.step()
        return decisions

    def measure_divergence(self, step_count):
        """Returns each plant's mean divergence per step from Kárný's ideal."""
        divergence = 0
        for _ in range(step_count):
            decisions = self.step()
            variance = np.array([d.covariance.item() for d in decisions])
            divergence += (np.einsum("si,ij,sj->s", self.states, W, self.states) - 3
                           + decisions.action[:, 0] ** 2 / 10 - 1 - np.log(variance / 10)) / 2
        return divergence / step_count


def make_karny_specs(name, seed_count, **session):
    return [make_spec(name, W, U, seed, **session) for seed in range(seed_count)]


def make_known_model_specs(name, seed_count, **session):
    specs = make_karny_specs(name, seed_count, **session)
    for spec in specs:
        spec["environment"]["model"] = {"A": A, "B": B, "noise": {"covariance": R}}
    return specs


@pytest.mark.parametrize("horizon, min_excess, max_excess", [(None, -1e-9, 1e-9), (1, 0.01, 1)])
def test_reported_and_simulated_costs_match_the_rule_cost(client, name, horizon, min_excess,
                                                          max_excess):
    """The server's `exact` rules, optimal and suboptimal, calibrate this file's cost measures."""
    specs = make_known_model_specs(name, 40, horizon=horizon)
    design = client.design(specs[0])
    [excess] = compute_excess_costs([design])
    assert min_excess < excess < max_excess
    assert design.cost == pytest.approx(compute_rule_cost(design), rel=1e-9)
    assert design.cost / OPTIMAL_COST - 1 == pytest.approx(excess, abs=1e-5)
    with client.batch(specs) as batch:
        plants = PlantBatch(batch)
        plants.run_steps(30)
        assert plants.measure_divergence(300).mean() == pytest.approx(design.cost, rel=0.05)


def test_karny_plant_is_learned_at_low_excess_cost(client, name):
    with client.batch(make_karny_specs(name, 60)) as batch:
        plants = PlantBatch(batch)
        divergence = np.median(plants.measure_divergence(100)) / OPTIMAL_COST
        early_excess = np.median(compute_excess_costs(plants.step()))
        late_excess = np.median(compute_excess_costs(plants.run_steps(900)))
    print(f"divergence {divergence:.2f} times the optimum; "
          f"excess {early_excess:.1%} at step 100, {late_excess:.2%} at step 1,000")
    assert divergence <= 1.5 and early_excess <= 0.07 and late_excess <= 0.014


UNSTABLE_PLANTS = {
    "doubling": ([[2]], [[1]], 0.1),
    "pendulum": ([[1, 0.1], [1, 1]], [[0.005], [0.1]], 0.01),
    "chain": ([[1.2, 0.5, 0], [0, 1.1, 0.5], [0, 0, -1.3]], [[0], [0], [1]], 0.1),
    "batch_reactor": ([[1.178, 0.001, 0.511, -0.403], [-0.051, 0.661, -0.011, 0.061],
                       [0.076, 0.335, 0.56, 0.382], [0, 0.335, 0.089, 0.849]],
                      [[0.004, -0.087], [0.467, 0.001], [0.213, -0.235], [0.213, -0.016]], 0.1),
}


@pytest.mark.parametrize("plant", UNSTABLE_PLANTS)
def test_unstable_plant_is_stabilized_by_step_50(client, name, plant):
    A, B, noise_std = map(np.array, UNSTABLE_PLANTS[plant])
    n, m = B.shape
    specs = [make_spec(name, np.eye(n), np.eye(m), seed) for seed in range(100)]
    with client.batch(specs) as batch:
        plants = PlantBatch(batch, A, B, noise_std ** 2 * np.eye(n))
        stable_count = sum(
            d.gain.shape == (m, n) and abs(np.linalg.eigvals(A - B @ d.gain)).max() < 1
            for d in plants.run_steps(51))
    print(f"{plant}: {stable_count} of 100 stable; peak state {np.median(plants.peaks):.3g} in the "
          f"median, {plants.peaks.max():.3g} at most")
    assert stable_count >= 95


@pytest.mark.parametrize("factor", [-1, pytest.param(2, marks=pytest.mark.slow),
                                    pytest.param(0.5, marks=pytest.mark.slow)])
def test_controller_recovers_from_a_step_change_in_plant_gain(client, name, factor):
    with client.batch(make_karny_specs(name, 100)) as batch:
        plants = PlantBatch(batch)
        plants.run_steps(300)
        plants.B = factor * B
        recovered_count = np.sum(compute_excess_costs(plants.run_steps(700), plants.B) <= 0.1)
    print(f"B times {factor}: {recovered_count} of 100 within 10% of the new optimum")
    assert recovered_count >= 90


def test_shared_history_reduces_the_cost_of_a_new_session(client, name):
    with client.batch(make_karny_specs(name, 8, scratch=False, own_history=True)) as batch:
        PlantBatch(batch).run_steps(100)

    known_model_specs = make_known_model_specs(f"{name}-known", 40)
    costs = []
    for specs in (known_model_specs, make_karny_specs(name, 40),
                  make_karny_specs(name, 40, own_history=True)):
        with client.batch(specs) as batch:
            costs.append(PlantBatch(batch).measure_divergence(100))
    shared_excess, isolated_excess = (np.median(cost - costs[0]) / OPTIMAL_COST
                                      for cost in costs[1:])
    print(f"excess over the first 100 steps: {shared_excess:.1%} with shared history, "
          f"{isolated_excess:.1%} without")
    assert shared_excess <= isolated_excess / 4


def test_constant_data_cause_no_covariance_windup_or_loss_of_the_model(client, name):
    rng = np.random.default_rng(0)
    actions = rng.normal(size=(300, 1))
    states = np.zeros((300, 1))
    for t in range(299):
        states[t + 1] = 0.8 * states[t] + 0.5 * actions[t] + 0.01 * rng.normal()
    with client.session(make_spec(name, np.eye(1), np.eye(1), 0, forgetting=0.98)) as session:
        before = session.step_many(states, applied=np.roll(actions, 1, axis=0))[-1]
        session.step([2.5], applied=[1], new_episode=True)
        after = session.step_many(np.full((100_000, 1), 2.5), applied=np.ones((100_000, 1)))[-1]
    P = linalg.solve_discrete_are([[0.8]], [[0.5]], 1, 1).item()
    assert before.gain.item() == pytest.approx(0.4 * P / (1 + 0.25 * P), rel=0.02)
    assert after.gain.item() == pytest.approx(before.gain.item(), rel=0.01)
    assert np.isfinite([after.offset.item(), after.covariance.item(), after.action.item()]).all()
