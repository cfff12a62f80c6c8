"""How one agent's spec, error or restart may affect the running sessions of others."""

import pytest

import fpd
from support.specs import make_scalar_spec


def make_ideal(mean, name="goal", precision=1):
    return {"name": name, "state": {"mean": [mean], "precision": [precision]},
            "action": {"precision": [1]}}


@pytest.mark.parametrize("ideal, options", [
    (make_ideal(500), {"horizon": 0}), (make_ideal(5, precision=0), {})])
def test_rejected_spec_publishes_nothing(client, name, ideal, options):
    client.apply(make_scalar_spec(name, a=1, ideal=make_ideal(0)))
    for call in (client.design, client.session):
        with pytest.raises(fpd.Error):
            call(make_scalar_spec(name, a=1, ideal=ideal), **options)
    assert client.ideals.get(name, "goal").version == 1


def test_only_apply_relaxes_the_limits_of_a_running_session(client, name):
    with client.session(make_scalar_spec(name, action_min=[-1]), "live", action="mean") as session:
        session.step([100])
        with pytest.raises(fpd.FailedPrecondition, match="action_min: would be loosened .* 'live'"):
            client.design(make_scalar_spec(name))
        assert "revision 2" in client.design(make_scalar_spec(name, action_min=[-0.5])).notices[0]
        assert session.step([100]).action == pytest.approx(-0.5)
        client.apply(make_scalar_spec(name))
        assert session.step([100]).action < -10


def test_unnamed_ideal_affects_no_other_session(client, name):
    with client.session(make_scalar_spec(name, ideal=make_ideal(10, "")), action="mean") as first:
        before = first.step([10]).action
        client.session(make_scalar_spec(name, ideal=make_ideal(90, ""))).close()
        assert first.step([10], new_episode=True).action == pytest.approx(before)


def test_resumed_session_keeps_the_ideal_it_was_switched_to(client, name):
    spec = make_scalar_spec(name, ideal=make_ideal(0))
    with client.session(spec, "s") as session:
        client.ideals.publish(name, make_ideal(1, "other"))
        session.switch_ideal("other", 1)
    with client.session(spec, "s") as session:
        assert (session.info.ideal.name, session.info.pinned) == ("other", True)
    with client.session(make_scalar_spec(name, ideal=make_ideal(2, "third")), "s") as session:
        assert (session.info.ideal.name, session.info.pinned) == ("third", False)


def test_infeasible_version_does_not_prevent_a_follower_from_resuming(client, name):
    client.apply(make_scalar_spec(name, a=1, ideal=make_ideal(0)))
    spec = {"environment": {"name": name}, "ideal": {"name": "goal"}}
    with client.session(spec, "s"):
        client.ideals.publish(name, make_ideal(0, precision=0))
    with client.session(spec, "s") as session:
        assert session.step([1]).status == "held_back"
        session.switch_ideal("goal", 1)
        assert session.step([1]).status == "ok"


@pytest.mark.parametrize("strategy", ["exact", "adaptive", "lazy", "replay"])
def test_changed_signals_end_a_scratch_session_and_apply_to_a_new_one(client, name, strategy):
    three_state_spec = {
        "environment": {"name": name, "states": list("xyz"), "actions": list("uv"),
                        "model": {"A": [[0.5, 0, 0]] * 3, "B": [[1, 2]] * 3}},
        "ideal": {"name": "goal", "state": {"std": [1] * 3}, "action": {"std": [1] * 2}}}
    with client.session(three_state_spec, "s", scratch=True, strategy=strategy) as session:
        session.step([1, 2, 3])
    with pytest.raises(fpd.NotFound, match="its signals have changed"):
        client.session(make_scalar_spec(name, ideal=make_ideal(0)), "s")
    with client.session(make_scalar_spec(name, ideal=make_ideal(0)), strategy=strategy) as session:
        assert [session.step([x]).gain.shape for x in range(3)] == [(1, 1)] * 3


def test_scratch_session_outlives_its_ideal(client, name):
    with client.session(make_scalar_spec(name, ideal=make_ideal(0)), scratch=True) as session:
        client.ideals.delete(name, "goal")
        assert session.step([1]).status == "ok"
