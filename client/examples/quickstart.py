"""Moves a cart to 1 m and stops it, using a known model and a private server."""

import numpy as np

import fpd

A, B = np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]])
spec = {
    "environment": {"name": "cart", "states": ["position", "speed"], "actions": ["force"],
                    "model": {"A": A, "B": B}, "action_min": [-2], "action_max": [2]},
    "ideal": {"name": "parked", "state": {"mean": [1, 0], "std": [0.05, 0.2]},
              "action": {"std": [0.5]}},
}

with fpd.local() as client, client.session(spec, action="mean") as session:
    state = np.zeros(2)
    for _ in range(200):
        state = A @ state + B @ session.step(state).action

print(f"position {state[0]:.3f} m, speed {state[1]:.3f} m/s")
assert np.allclose(state, [1, 0], atol=0.01)
