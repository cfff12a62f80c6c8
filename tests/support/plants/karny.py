"""The example of Kárný's paper: its plant, its ideal and its optimal rule."""

import numpy as np
from scipy import linalg

A = np.array([[0.7, -0.3, 0.8], [0.7, 0.95, 0.2], [0.2, 0, 0.9]])
B = np.array([[1], [0.5], [0]])
R = np.array([[1, -0.2, 0.2], [-0.2, 0.29, 0.11], [0.2, 0.11, 0.17]])  # The noise covariance.
W, U = np.linalg.inv(R), np.array([[0.1]])  # The ideal's state and action precisions.

OPTIMAL_GAIN = np.array([[0.8171, 0.7877, -0.4086]])
OPTIMAL_VARIANCE = 0.0691
OPTIMAL_COST = 8.9436


def compute_rule_cost(rule, B=B):
    """Returns the stationary divergence per step under a ~ N(offset - gain x, covariance), or
    infinity if the closed loop is unstable. `rule` is a decision or a design."""
    L, Q = rule.gain, rule.covariance
    F = A - B @ L
    if abs(np.linalg.eigvals(F)).max() >= 1:
        return np.inf
    X = linalg.solve_discrete_lyapunov(F, R + B @ Q @ B.T)
    mean_state = np.linalg.solve(np.eye(3) - F, B @ rule.offset)
    mean_action = rule.offset - L @ mean_state
    return (np.trace(W @ (X - R)) + np.trace(U @ (L @ X @ L.T + Q)) - 1 - np.log(U @ Q).item()
            + mean_state @ W @ mean_state + mean_action @ U @ mean_action) / 2
