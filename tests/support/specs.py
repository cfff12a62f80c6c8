"""Small specs for tests that do not depend on a particular plant."""

import numpy as np

HELICOPTER_A = np.array([[1, 0.021, 0, 0.0002], [0, 0.99, 0, 0.025],
                         [0, -0.0013, 1, 0.02], [0, -0.182, 0, 0.848]])
HELICOPTER_B = np.array([[0.06, 0.0032], [4.75, 0.45], [-0.0098, 0.313], [-1.18, 27.356]])


def make_helicopter_spec(name):
    return {"environment": {"name": name, "states": ["roll", "roll_rate", "pitch", "pitch_rate"],
                            "actions": ["lateral", "longitudinal"],
                            "model": {"A": HELICOPTER_A, "B": HELICOPTER_B}},
            "ideal": {"name": "hover", "state": {"precision": [1, 0, 1, 0]},
                      "action": {"precision": [1, 1]}}}


def make_scalar_spec(name, a=0.9, ideal=None, **environment):
    """x' = a x + 0.5 u."""
    return {"environment": {"name": name, "states": ["x"], "actions": ["u"],
                            "model": {"A": [[a]], "B": [[0.5]]}, **environment},
            "ideal": ideal or {"state": {"precision": [1]}, "action": {"precision": [1]}}}


def make_linear_spec(name, A, B, W=None, U=None, **model):
    """x' = A x + B u, with state precision W and action precision U, which default to identity."""
    output_count, action_count = len(model.get("C", B)), len(B[0])
    return {"environment": {"name": name, "states": [f"x{i}" for i in range(output_count)],
                            "actions": [f"u{i}" for i in range(action_count)],
                            "model": {"A": A, "B": B, **model}},
            "ideal": {"state": {"precision": np.eye(output_count) if W is None else W},
                      "action": {"precision": np.eye(action_count) if U is None else U}},
            "session": {"action": "mean", "scratch": True}}


def make_tank_spec(name, **environment):
    """A spec with action limits, a sensor range and a setpoint. It is JSON-serializable."""
    return {
        "environment": {
            "name": name, "states": ["level", "flow"], "actions": ["valve"],
            "model": {"A": [[0.9, 0.1], [0, 0.5]], "B": [[0], [0.5]]},
            "action_min": [0], "action_max": [10], "safe_action": [1],
            "state_min": [-50, -50], "state_max": [50, 50], "frozen_after": 0, **environment},
        "ideal": {"name": "hold", "state": {"mean": [4, 0], "precision": [3, 0]},
                  "action": {"mean": [4], "precision": [2]}},
        "session": {"seed": 5},
    }


def create_environment(client, name, states=("x",), actions=("u",), **environment):
    """Stores an environment with an ideal of unit precisions, and returns the spec."""
    spec = {"environment": {"name": name, "states": list(states), "actions": list(actions),
                            **environment},
            "ideal": {"name": "calm", "state": {"precision": [1] * len(states)},
                      "action": {"precision": [1] * len(actions)}}}
    client.apply(spec)
    return spec


def create_scalar_plant(client, name, **environment):
    """Stores an environment with the model x' = 0.9 x + u, and returns a spec for `exact`."""
    spec = create_environment(client, name, model={"A": [[0.9]], "B": [[1]]}, **environment)
    return {**spec, "session": {"strategy": "exact", "seed": 1}}
