"""Decision.rule_state_layout describes the groups of Decision.rule_state, in their order."""

import numpy as np
import pytest

from support.raw_grpc import RawGrpcClient
from support.reference_database import (REFERENCE_DIRECTORY, copy_database, load_expected,
                                        resume_session)
from support.specs import make_linear_spec

# The signal counts differ, so that no two layouts give a rule state of the same size by accident.
A = np.array([[0.5, 0.1, 0], [0, 0.6, 0.1], [0.1, 0, 0.7]])
B = np.array([[1, 0], [0, 0.5], [0.2, 1]])
E = np.array([[0.3], [0], [0.1]])
FILTER = {"C": [[1, 0, 0], [0, 1, 1]], "noise": {"std": [0.1] * 3},
          "measurement_noise": {"std": [0.1] * 2}}


def get_counts(layout):
    return (layout.estimated_state_count, layout.state_lag_count, layout.action_lag_count,
            layout.disturbance_lag_count)


def build_lagged_groups(layout, states, actions, disturbances):
    """Returns the rule state after its estimated part. `states` ends with the present sample,
    and `actions` and `disturbances` with those of the previous step."""
    groups = ((states, layout.state_lag_count), (actions, layout.action_lag_count),
              (disturbances, layout.disturbance_lag_count))
    return [value for samples, count in groups for sample in samples[::-1][:count]
            for value in sample]


def make_spec(name, **model):
    spec = make_linear_spec(name, A, B, E=E, **model)
    spec["environment"]["disturbances"] = ["d"]
    return spec


def import_log(client, name):
    rng = np.random.default_rng(0)
    actions, disturbances = rng.normal(size=(500, 2)), rng.normal(size=(500, 1))
    states = rng.normal(0, 0.01, (500, 3))
    for k in range(499):
        states[k + 1] += A @ states[k] + B @ actions[k] + E @ disturbances[k]
    client.history.add(name, states, actions, disturbances=disturbances)


@pytest.mark.parametrize("model, options, expected_counts", [
    pytest.param({"delay": 2}, {}, (0, 1, 2, 0), id="delay"),
    pytest.param(FILTER, {}, (3, 0, 0, 0), id="filter"),
    pytest.param({**FILTER, "delay": 4}, {}, (3, 0, 4, 0), id="filter and delay"),
    pytest.param({}, {"strategy": "adaptive", "lags": 3}, (0, 3, 2, 2), id="adaptive lags"),
    pytest.param({}, {"strategy": "lazy", "lags": 2}, (0, 2, 1, 1), id="lazy lags"),
    pytest.param({}, {"strategy": "replay", "lags": 2}, (0, 2, 1, 1), id="replay lags"),
])
def test_layout_locates_each_sample_in_the_rule_state(
        client, name, model, options, expected_counts):
    spec = make_spec(name, **model)
    client.apply(spec)
    if "lags" in options:
        import_log(client, name)
    rng = np.random.default_rng(1)
    states = rng.normal(size=(8, len(spec["environment"]["states"])))
    applied, disturbances = rng.normal(size=(8, 2)), rng.normal(size=(8, 1))
    with client.session(spec, **options) as session:
        decisions = session.step_many(states, applied=applied, disturbances=disturbances)

    assert {get_counts(decision.rule_state_layout) for decision in decisions} == {expected_counts}
    latest, layout = decisions[-1], decisions[-1].rule_state_layout
    assert latest.gain.shape[1] == len(latest.rule_state)
    assert latest.rule_state[layout.estimated_state_count:].tolist() == build_lagged_groups(
        layout, states, applied, disturbances[:-1])


@pytest.mark.parametrize("options", [{}, {"strategy": "adaptive", "lags": 1}],
                         ids=["exact", "adaptive"])
def test_layout_is_absent_for_one_sample_of_the_states(client, name, options):
    with client.session(make_spec(name), **options) as session:
        measured = session.step([1, 2, 3], disturbances=[0])
        predicted = session.step([1, None, 3], disturbances=[0])
    assert measured.rule_state_layout is None and measured.rule_state.size == 0
    assert predicted.rule_state_layout is None and predicted.rule_state.size == 3


@pytest.mark.parametrize("path, expected_counts", [
    ("furnace/kalman", (2, 0, 2, 0)), ("conveyor/delay", (0, 1, 3, 0)),
    ("dryer/lags", (0, 9, 8, 8)), ("spring/lazy-lags", (0, 2, 1, 1)), ("tanks/following", None)])
def test_session_from_the_reference_database_reports_its_layout(
        start_server, tmp_path, path, expected_counts):
    """The checkpoints of that release have no layout. `spring` has no disturbances, so its
    disturbance lag is an empty sample."""
    server = start_server(data=copy_database(REFERENCE_DIRECTORY, tmp_path / "data"))
    environment, session = path.split("/")
    steps = [record["step"]
             for record in load_expected(REFERENCE_DIRECTORY)["sessions"][path]["steps"]]
    with RawGrpcClient(server.address) as raw_client:
        stream, response = resume_session(raw_client, environment, session)
        decisions = [stream.send_step(session=session, **step) for step in steps]

    # A client that resumes and then loses the server decides from `latest` alone.
    for decision in (response.latest, *decisions):
        has_layout = decision.HasField("rule_state_layout")
        assert (get_counts(decision.rule_state_layout) if has_layout else None) == expected_counts
    latest, layout = decisions[-1], decisions[-1].rule_state_layout
    assert latest.rule_state[layout.estimated_state_count:] == build_lagged_groups(
        layout, [step["state"] for step in steps], [decision.action for decision in decisions[:-1]],
        [step.get("disturbances", []) for step in steps[:-1]])
