"""Gymnasium's pendulum, learned from a log of random torques. Its spaces give the limits."""

import gymnasium

import fpd

plant = fpd.Gym(gymnasium.make("Pendulum-v1"))
spec = {"environment": plant.environment("pendulum"),
        "ideal": {"name": "upright", "state": {"mean": [1, 0, 0], "precision": [200, 200, 10]},
                  "action": {"precision": [0.1]}}}

with fpd.local() as client:
    client.apply(spec)
    client.history.add("pendulum", **plant.explore(4000, seed=0))
    with client.session(spec, strategy="lazy", action="mean") as session:
        returns = [plant.run(session, seed) for seed in range(10)]
print(f"mean return {sum(returns) / len(returns):.0f}")
