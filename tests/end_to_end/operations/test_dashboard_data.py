"""The series that the dashboard draws, compared with NumPy."""

import numpy as np
import pytest

from support.http_client import HttpClient
from support.specs import make_tank_spec


def read_bins(server, **parameters):
    """Returns the bins of all responses of a scan. A bin may be split between two responses."""
    http, bins, start = HttpClient(server), [], parameters.pop("start", 0)
    while True:
        response = http.get("/data/series", **parameters, **{"from": start}).body
        bins += response["bins"]
        if response["next"] == start:
            return bins
        start = response["next"]


def get_values(bins, group, index=0):
    """Returns {step: value}, for bins that are one step wide."""
    return {bin["step"]: bin[group][index][1] for bin in bins if bin[group][index][0]}


def test_session_series_has_measurements_actions_setpoints_and_costs(server, client, name):
    spec = make_tank_spec(name)
    spec["ideal"]["state"]["feedback"] = [[0.5, 0], [0, 0]]
    spec["ideal"]["action"]["feedback"] = [[-0.25, 0.1]]
    rng = np.random.default_rng(1)
    states, applied = rng.normal(4, 1, (30, 2)), rng.uniform(0, 10, (30, 1))
    with client.session(spec, "one") as session:
        advised = session.step_many(states, applied=applied,
                                    new_episode=np.arange(30) == 20).action
    bins = read_bins(server, environment=name, source="one", start=5)

    continuing_steps = [k for k in range(5, 30) if k != 20]  # Step 20 starts an episode.
    error = states - [4, 0]
    assert get_values(bins, "states", 1) == {k: states[k, 1] for k in range(5, 30)}
    assert get_values(bins, "advised") == {k: advised[k, 0] for k in range(5, 30)}
    assert get_values(bins, "applied") == {k - 1: applied[k, 0] for k in continuing_steps}
    assert get_values(bins, "setpoints") == {k: 4 for k in range(5, 30)}
    assert get_values(bins, "setpoints", 1) == {}  # Its precision is zero.
    assert get_values(bins, "costs", 0) == pytest.approx(
        {k: 3 * (error[k, 0] - 0.5 * error[k - 1, 0]) ** 2 / 2 for k in continuing_steps})
    assert get_values(bins, "costs", 1) == pytest.approx({
        k: 2 * (applied[k, 0] - 4 - error[k - 1] @ [-0.25, 0.1]) ** 2 / 2
        for k in continuing_steps})


def test_wide_bins_cover_every_row_of_a_long_log(server, client, name):
    client.apply(make_tank_spec(name))
    states = np.random.default_rng(2).normal(size=(100_000, 2))
    source = client.history.add(name, states, np.ones((100_000, 1))).source
    bins = read_bins(server, environment=name, source=source, width=32, start=64, to=99_968)
    summaries = np.array([bin["states"][0] for bin in bins])
    starts = np.unique([bin["step"] for bin in bins], return_index=True)[1]
    expected = states[64:99_968, 0].reshape(-1, 32)
    assert (np.add.reduceat(summaries[:, 0], starts) == 32).all()
    assert np.add.reduceat(summaries[:, 1], starts) == pytest.approx(expected.sum(axis=1))
    assert (np.minimum.reduceat(summaries[:, 2], starts) == expected.min(axis=1)).all()
    assert (np.maximum.reduceat(summaries[:, 3], starts) == expected.max(axis=1)).all()


def test_many_signals_are_paginated(server, client, name):
    client.apply({"environment": {"name": name, "states": [f"x{i}" for i in range(11)],
                                  "actions": ["a"]}})
    source = client.history.add(name, np.arange(22).reshape(2, 11), np.ones((2, 1))).source
    first = read_bins(server, environment=name, source=source, page=1)[0]
    assert [summary[1] for summary in first["states"]] == [8, 9, 10] and first["applied"] == []


def test_coverage_samples_all_non_excluded_rows(server, client, name):
    client.apply(make_tank_spec(name))
    level = np.linspace(0, 40, 200_000)
    source = client.history.add(name, np.c_[level, -level], level[:, None] / 4).source
    client.history.exclude(name, source, from_step=50_000, to_step=99_999)
    http = HttpClient(server)
    points = http.get("/data/coverage", environment=name, x=0, y=2).body["imports"]
    assert points["y"] == [x / 4 for x in points["x"]]
    counts = np.histogram(points["x"], [0, 10, 20, 30, 40])[0]
    assert counts[1] == 0 and all(700 <= count <= 800 for count in counts[[0, 2, 3]])
    assert http.get("/data/coverage", environment=name, x=3).code == 400
    assert http.get("/data/series", environment=name, source=source, width=0).code == 400
