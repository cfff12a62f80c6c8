"""The time until `lazy` can decide, through the server, and its growth with the history."""

import tempfile
import time

import numpy as np

import fpd
from support.benchmark import print_row
from support.plants.nonlinear import PLANTS

PLANT = PLANTS["predators"]
SPEC = PLANT.make_spec("predators")
LAZY_OPTIONS = {"strategy": "lazy", "action": "mean", "scratch": True}


def time_first_decision(client, spec):
    start = time.perf_counter()
    with client.session(spec, **LAZY_OPTIONS) as session:
        assert session.step([1.5, 1.2]).status == "ok"
        return time.perf_counter() - start


def time_until_searchable(client):
    """Returns the seconds from a step's reply until it is another session's nearest neighbor."""
    state = np.array([1.2345, 0.9876])
    with (client.session(SPEC, **LAZY_OPTIONS) as reader,
          client.session(SPEC, strategy="lazy") as other):
        other.step(PLANT.step(state[None], other.step(state).action, np.random.default_rng(0))[0])
        start = time.perf_counter()
        while reader.step(state, new_episode=True).grounds.nearest > 0:
            assert time.perf_counter() - start < 30
            time.sleep(0.005)
        return time.perf_counter() - start


def measure_latencies(transition_count):
    with tempfile.TemporaryDirectory() as data:
        with fpd.local(data=data) as client:
            client.apply(SPEC)
            client.history.add("predators", **PLANT.generate_log(transition_count))
        with fpd.local(data=data) as client:
            other = {**SPEC["ideal"], "name": "other", "action": {"precision": [3]}}
            return (time_first_decision(client, SPEC),
                    time_first_decision(client, {**SPEC, "ideal": other}),
                    time_until_searchable(client))


def main():
    rows = [("From start to a first `lazy` decision", "≤ 10"),
            ("From a new ideal to its first `lazy` decision", "≤ 10"),
            ("Until a new step is searchable", "under 1 s")]
    for (label, target), small, large in zip(rows, measure_latencies(100_000),
                                             measure_latencies(1_000_000)):
        print_row(f"{label}, a million tuples", large, "at 100,000", small, "s", target)


if __name__ == "__main__":
    main()
