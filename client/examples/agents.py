"""Agents in separate processes share history and ideals through one server.

Four agents ("veterans") learn to control an unstable cart without a model, each with its own ideal.
Their ideals are pooled. Two new agents ("newcomers") then follow the pooled ideal on the same
noise: one learns only from its own steps, and the other starts from the first four agents' history.
"""

import multiprocessing

import numpy as np

import fpd

A, B = np.array([[1, 0.2], [0, 1.02]]), np.array([[0.02], [0.2]])  # Unknown to the agents.
CART = {"name": "cart", "states": ["position", "speed"], "actions": ["force"]}
# The standard deviations of the position and the force in each ideal.
IDEAL_STDS = {"precise": (0.1, 2.0), "brisk": (0.2, 1.5), "calm": (0.5, 0.7), "frugal": (1.0, 0.4)}


def run_agent(server: str, name: str, ideal: dict[str, object], step_count: int, seed: int,
              own_history: bool) -> float:
    """Controls one cart, and returns the root mean square of its position."""
    noise = np.random.default_rng(seed).normal(0, 0.02, (step_count, 2))
    state, positions = np.array([1.0, 0.0]), []
    spec = {"environment": CART, "ideal": ideal}
    with fpd.connect(server) as client:
        with client.session(spec, name, seed=seed, lags=1, own_history=own_history) as session:
            for noise_sample in noise:
                state = A @ state + B @ session.step(state).action + noise_sample
                positions.append(state[0])
    return float(np.sqrt(np.mean(np.square(positions))))


def main() -> None:
    context = multiprocessing.get_context("spawn")  # gRPC's threads do not survive a fork.
    with fpd.local() as client, context.Pool(len(IDEAL_STDS), maxtasksperchild=1) as pool:
        first_agents = [
            (client.address, name, {"name": name, "state": {"std": [position_std, 1]},
                                    "action": {"std": [force_std]}}, 300, seed, True)
            for seed, (name, (position_std, force_std)) in enumerate(IDEAL_STDS.items())]
        for name, rms_error in zip(IDEAL_STDS, pool.starmap(run_agent, first_agents)):
            print(f"veteran {name}: {rms_error:.3f}")

        pooled = client.ideals.merge("cart", "consensus", list(IDEAL_STDS))
        print(f"ideal {pooled.name}: pools {', '.join(ideal.name for ideal in pooled.parents)}")

        new_agents = [(client.address, name, {"name": "consensus"}, 30, 99, name == "alone")
                      for name in ("alone", "sharing")]
        for (_, name, *_), rms_error in zip(new_agents, pool.starmap(run_agent, new_agents)):
            print(f"newcomer {name}: {rms_error:.3f}")


if __name__ == "__main__":
    main()
