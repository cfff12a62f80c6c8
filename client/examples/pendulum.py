"""Swings a pendulum up and balances it, given only a log of random torques."""

import numpy as np

import fpd


def step_pendulum(state, torque):  # The plant; the server has no model of it.
    speed = np.clip(state[2] + 0.05 * (15 * state[1] + 3 * torque[0]), -8, 8)
    angle = np.arctan2(state[1], state[0]) + 0.05 * speed
    return np.array([np.cos(angle), np.sin(angle), speed])


spec = {"environment": {"name": "pendulum", "states": ["cos", "sin", "speed"],
                        "actions": ["torque"], "action_min": [-2], "action_max": [2]},
        "ideal": {"name": "upright", "state": {"mean": [1, 0, 0], "precision": [200, 200, 10]},
                  "action": {"precision": [0.1]}}}
random, states = np.random.default_rng(0), []
torques = random.uniform(-2, 2, (4000, 1))
for k, angle in enumerate(random.uniform(-np.pi, np.pi, 4000)):  # A new episode every 200 steps.
    states.append(step_pendulum(states[-1], torques[k - 1]) if k % 200 else
                  [np.cos(angle), np.sin(angle), 0])

with fpd.local() as client:
    client.apply(spec)
    client.history.add("pendulum", states, torques, episodes=np.arange(4000) // 200)
    session, state = client.session(spec, strategy="lazy", action="mean"), [-1, 0, 0]
    for _ in range(200):
        state = step_pendulum(state, session.step(state).action)
print(f"{np.degrees(np.arctan2(state[1], state[0])):.1f} degrees from upright")
