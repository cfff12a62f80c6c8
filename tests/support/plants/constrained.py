"""Regulation problems with active constraints, solved by a method that fpd does not use."""

import json
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from support.specs import HELICOPTER_A, HELICOPTER_B


@dataclass
class ConstrainedProblem:
    """LQR with |u| <= max_action and |Δu| <= max_change, where the previous action is zero."""

    A: np.ndarray
    B: np.ndarray
    W: np.ndarray
    U: np.ndarray
    initial_state: np.ndarray
    step_count: int
    max_action: float
    max_change: float = np.inf

    def compute_terminal_weight(self):
        return linalg.solve_discrete_are(self.A, self.B, self.W, self.U)

    def compute_cost(self, actions):
        """Returns the cost of `actions`, plus the unconstrained optimal cost to go after them."""
        state, total = self.initial_state, 0
        for action in actions:
            total += state @ self.W @ state + action @ self.U @ action
            state = self.A @ state + self.B @ action
        return (total + state @ self.compute_terminal_weight() @ state) / 2

    def is_feasible(self, actions, tolerance=0):
        changes = np.diff(actions, axis=0, prepend=0)
        return (abs(actions).max() <= self.max_action + tolerance
                and abs(changes).max() <= self.max_change + tolerance)

    def compute_optimal_actions(self):
        """Solves for all steps at once, by Lawson and Hanson's reduction of least squares with
        inequality constraints to non-negative least squares."""
        action_count = self.B.shape[1]
        size = self.step_count * action_count
        state = np.column_stack([np.zeros((len(self.A), size)), self.initial_state])
        rows = []
        for action in np.eye(size, size + 1).reshape(self.step_count, action_count, -1):
            rows += [factor_weight(self.W) @ state, factor_weight(self.U) @ action]
            state = self.A @ state + self.B @ action
        rows.append(factor_weight(self.compute_terminal_weight()) @ state)
        R = np.linalg.qr(np.vstack(rows), mode="r")
        R_inverse = np.linalg.inv(R[:size, :size])
        unconstrained = -R_inverse @ R[:size, size]

        blocks, bounds = [np.eye(size), -np.eye(size)], [self.max_action] * 2
        if np.isfinite(self.max_change):
            difference = np.eye(size) - np.eye(size, k=-action_count)
            blocks, bounds = blocks + [difference, -difference], bounds + [self.max_change] * 2
        G = np.vstack(blocks)
        dual = np.vstack([(G @ R_inverse).T, -np.repeat(bounds, size) - G @ unconstrained])
        target = np.eye(size + 1)[-1]
        residual = dual @ optimize.nnls(dual, target, maxiter=50 * size)[0] - target
        solution = unconstrained - R_inverse @ residual[:size] / residual[size]
        return solution.reshape(-1, action_count)


def factor_weight(weight):
    """Returns F such that F' F = weight, which is positive semidefinite."""
    eigenvalues, eigenvectors = np.linalg.eigh(weight)
    return np.sqrt(eigenvalues.clip(0))[:, None] * eigenvectors.T


def make_helicopter_problem(**limits):
    return ConstrainedProblem(HELICOPTER_A, HELICOPTER_B, np.diag([1., 0, 1, 0]), np.eye(2),
                              np.array([0.75, 0, -0.5, 1]), 80, max_action=0.02, **limits)


def make_double_integrator_problem(**limits):
    return ConstrainedProblem(np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]]),
                              np.diag([1., 0]), np.array([[0.01]]), np.array([10., 0]), 120,
                              max_action=1, **limits)


def make_quadrotor_problem(shared_directory, **limits):
    cases = json.loads((shared_directory / "riccati_cases.json").read_text())
    case = next(case for case in cases if case["name"] == "tinympc_quadrotor_20hz")
    matrices = [np.array(case[key]) for key in ("A", "B", "state_precision", "action_precision")]
    initial_state = np.array([1, 1, 2, 0.2, 0, 0, 0.1, 0, 0, 0, 0, 0])
    return ConstrainedProblem(*matrices, initial_state, 70, max_action=0.1, **limits)
