"""`lazy` on Gymnasium's own plants, through the server, from logs of random actions."""

import sys

import gymnasium
import numpy as np

import fpd
from support.benchmark import print_row

PENDULUM_IDEAL = {"state": {"mean": [1, 0, 0], "precision": [2, 2, 0.1]},
                  "action": {"precision": [0.001]}}
CART_POLE_IDEAL = {"state": {"precision": [1, 1, 10, 1]}, "action": {"precision": [0.1]}}
EPISODE_COUNT = 30
# Each has an environment, an ideal, the transitions in the log, and the target return.
EXPERIMENTS = [("Pendulum-v1", PENDULUM_IDEAL, 4000, -145),
               ("Pendulum-v1", PENDULUM_IDEAL, 20000, -135),
               ("CartPole-v1", CART_POLE_IDEAL, 5000, 475)]


def compute_mean_returns(client, gym_id, ideal, transition_count, log_seed):
    """Returns the mean return of `lazy`, and that of the random policy that made its log."""
    plant = fpd.Gym(gymnasium.make(gym_id))
    name = f"{gym_id}-{transition_count}-{log_seed}"
    spec = {"environment": plant.environment(name), "ideal": ideal}
    client.apply(spec)
    # The log's seed differs from those of the evaluation episodes.
    client.history.add(name, **plant.explore(transition_count, seed=1000 * (1 + log_seed)))
    # A scratch session adds nothing to the history, so the log is all that it has.
    with client.session(spec, strategy="lazy", action="mean", scratch=True) as session:
        lazy_return = np.mean([plant.run(session, seed) for seed in range(EPISODE_COUNT)])
    random_returns = [play_random_episode(gym_id, seed) for seed in range(EPISODE_COUNT)]
    return lazy_return, np.mean(random_returns)


def play_random_episode(gym_id, seed):
    env = gymnasium.make(gym_id)
    env.reset(seed=seed)
    env.action_space.seed(seed)
    total, is_done = 0.0, False
    while not is_done:
        _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        total, is_done = total + reward, terminated or truncated
    return total


def main(log_seeds):
    with fpd.local() as client:
        for gym_id, ideal, transition_count, target in EXPERIMENTS:
            for log_seed in log_seeds:
                lazy_return, random_return = compute_mean_returns(client, gym_id, ideal,
                                                                  transition_count, log_seed)
                print_row(f"`lazy` on {gym_id}, {transition_count} tuples", lazy_return,
                          "random actions", random_return, "return", f"return ≥ {target}")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0])
