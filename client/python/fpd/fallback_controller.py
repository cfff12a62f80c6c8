"""Local decisions while the server is unreachable. Mirrors client/cpp/fallback_controller.cc."""

import time
from typing import Any

import numpy as np

from fpd.record import Array
from fpd.v1 import spec_pb2, step_pb2
from fpd.v1.records import Decision, Environment, OpenSessionResponse

# The previous rule remains valid after these.
_RULE_PRESERVING_STATUSES = (step_pb2.STATUS_REFUSED, step_pb2.STATUS_ACKNOWLEDGED)
# The rule did not set the action, so switching to it would cause a bump.
_RULE_DISABLING_STATUSES = (step_pb2.STATUS_SAFE_ACTION, step_pb2.STATUS_MANUAL,
                            step_pb2.STATUS_HANDOVER)


class FallbackController:
    """Applies the last decision rule for `local_control_timeout` seconds, then the safe action."""

    def __init__(self, local_control_timeout: float,
                 open_response: spec_pb2.OpenSessionResponse) -> None:
        self._local_control_timeout = local_control_timeout
        # The steady-state Kalman filter; empty if there is none.
        self._filter = OpenSessionResponse(open_response).filter
        self._outage_start_time: float | None = None
        # The decision that holds the rule's gain, offset and state layout; None disables the rule.
        self._rule: step_pb2.Decision | None = None
        self._rule_state: Any = ()  # The vector that the gain multiplies.
        self._last_action: Any = ()
        # The action to hold without a rule. It is a mean, because a random sample held for seconds
        # would act as a step disturbance.
        self._held_action: Any = ()
        self.observe_decision(open_response.latest)

    def observe_decision(self, decision: step_pb2.Decision) -> None:
        """Records a decision from the server, which ends any outage."""
        action, status = decision.action, decision.status
        if not action:
            return
        self._outage_start_time = None
        self._last_action = self._held_action = action
        if rule_state := decision.rule_state:
            self._rule_state = rule_state
        if status in _RULE_DISABLING_STATUSES:
            self._rule = None
        elif status == step_pb2.STATUS_SENSOR_FAULT and self._rule is None:
            # This status can mask a handover, so it does not enable the rule. It can also persist,
            # so a rule that is already enabled is updated.
            pass
        elif status not in _RULE_PRESERVING_STATUSES:
            self._rule, self._rule_state = decision, rule_state
            self._held_action = decision.mean or action

    def compute_decision(self, step: step_pb2.Step, environment: Environment) -> step_pb2.Decision:
        now = time.monotonic()
        if self._outage_start_time is None:
            self._outage_start_time = now
        is_within_timeout = now - self._outage_start_time < self._local_control_timeout
        last_action = np.array(step.applied[:])
        if last_action.size != len(environment.actions) or not np.isfinite(last_action).all():
            last_action = np.array(self._last_action[:])
        held_action = np.array(self._held_action[:]) if len(self._held_action) else last_action
        is_state_valid = self._update_rule_state(step, last_action, environment)

        decision = step_pb2.Decision(step=step.step, status=step_pb2.STATUS_LOCAL,
                                     synced_through=-1, revision=environment.revision)
        if step.mode == step_pb2.MODE_MANUAL and last_action.size:
            held_action, self._rule = last_action, None
            decision.note = "an operator is in charge"
        elif is_within_timeout and is_state_valid and self._rule and (
                mean := _compute_rule_mean(self._rule, self._rule_state)).size:
            # A later step holds the action that the plant received, not the unconstrained mean.
            held_action = _project_action(mean, last_action, environment)
            decision.note = "acting on the last rule"
            _copy_rule(self._rule, decision)
            if self._rule_state != step.state[:]:
                decision.rule_state.extend(self._rule_state)
        elif environment.safe_action.size and not (is_within_timeout and held_action.size):
            held_action = environment.safe_action
            decision.note = "taking the safe action"
        else:
            held_action = held_action if held_action.size else np.zeros(len(environment.actions))
            decision.note = "holding the action"
        self._held_action = held_action
        self._last_action = _project_action(held_action, last_action, environment).tolist()
        decision.action.extend(self._last_action)
        decision.mean.extend(self._last_action)
        return decision

    def _update_rule_state(self, step: step_pb2.Step, last_action: Array,
                           environment: Environment) -> bool:
        """Returns whether `_rule_state` is valid for `step`, as do the two methods below."""
        if self._filter.size and self._update_kalman_estimate(step, last_action, environment):
            return True
        # An absent layout reads as all zeros, and means one sample of the states.
        layout = self._rule.rule_state_layout if self._rule else step_pb2.RuleStateLayout()
        # The measurements can replace an estimate only if the model's states are its outputs.
        if layout.estimated_state_count and environment.model and environment.model.c.size:
            return False
        return self._shift_lags(step, last_action, layout, environment)

    def _update_kalman_estimate(self, step: step_pb2.Step, last_action: Array,
                                environment: Environment) -> bool:
        """The estimate is discarded after a missing or invalid measurement, or a new episode."""
        previous_state, self._rule_state = self._rule_state, []
        if (step.new_episode or step.missing_disturbances
                or not _has_valid_measurements(step, environment)):
            return False
        filter_input = [*previous_state, *last_action, *step.state, *step.disturbances, 1]
        self._rule_state = _multiply_matrix_vector(self._filter, filter_input).tolist()
        return bool(self._rule_state)

    def _shift_lags(self, step: step_pb2.Step, last_action: Array,
                    layout: step_pb2.RuleStateLayout, environment: Environment) -> bool:
        """Shifts the measurements and `last_action` into the rule's state.

        The lagged disturbances stay constant, as does the present one, which is part of the offset.
        """
        state_count, action_count = len(environment.states), len(environment.actions)
        state_lag_count, action_lag_count = max(layout.state_lag_count, 1), layout.action_lag_count
        rule_state = np.array(self._rule_state[:])
        if rule_state.size != (state_lag_count * state_count + action_lag_count * action_count
                               + layout.disturbance_lag_count * len(environment.disturbances)):
            # No lags are known. If the rule needs any, _compute_rule_mean rejects this size.
            if not _has_valid_measurements(step, environment):
                return False
            rule_state, state_lag_count, action_lag_count = np.zeros(state_count), 1, 0

        # Views of `rule_state`, with one row per sample and the newest first.
        actions_start = state_lag_count * state_count
        actions_end = actions_start + action_lag_count * action_count
        states = rule_state[:actions_start].reshape(state_lag_count, state_count)
        actions = rule_state[actions_start:actions_end].reshape(action_lag_count, action_count)
        states[1:], actions[1:] = states[:-1].copy(), actions[:-1].copy()
        if last_action.size:
            actions[:1] = last_action
        if is_valid := _has_valid_measurements(step, environment):
            states[:state_lag_count if step.new_episode else 1] = step.state[:]
        self._rule_state = rule_state.tolist()
        return is_valid


def _copy_rule(source: step_pb2.Decision, destination: step_pb2.Decision) -> None:
    destination.gain.CopyFrom(source.gain)
    destination.offset.extend(source.offset)
    if source.HasField("rule_state_layout"):
        destination.rule_state_layout.CopyFrom(source.rule_state_layout)


def _compute_rule_mean(message: step_pb2.Decision, rule_state: list[float]) -> Array:
    """Returns offset - gain @ rule_state, or an empty array if that is undefined."""
    rule = Decision(message)
    feedback = _multiply_matrix_vector(rule.gain, rule_state)
    return rule.offset - feedback if feedback.size == rule.offset.size else np.empty(0)


def _multiply_matrix_vector(matrix: Array, vector: list[float]) -> Array:
    """Returns an empty array if the sizes do not match or the product is not finite."""
    if matrix.shape[1] != len(vector):
        return np.empty(0)
    product: Array = matrix @ vector
    return product if np.isfinite(product).all() else np.empty(0)


def _has_valid_measurements(step: step_pb2.Step, environment: Environment) -> bool:
    """Whether every measurement is present, finite and within [state_min, state_max]."""
    state = np.array(step.state[:])
    if step.missing or state.size != len(environment.states) or not np.isfinite(state).all():
        return False
    return np.array_equal(state, _clamp_values(state, environment.state_min, environment.state_max))


def _project_action(action: Array, previous_action: Array, environment: Environment) -> Array:
    """Returns the nearest action that satisfies the rate limit, the range and the action set.

    The range takes precedence over the rate limit, which does not apply if `previous_action` is
    empty. Of the `action_choices`, only those that violate the rate limit least are candidates.
    """
    max_change = environment.action_max_change
    has_rate_limit = previous_action.size and max_change.size
    if has_rate_limit:
        action = _clamp_values(action, previous_action - max_change, previous_action + max_change)
    action = _clamp_values(action, environment.action_min, environment.action_max)
    choices = environment.action_choices
    if not choices.size:
        return action
    choices = choices.reshape(-1, action.size)
    distances = np.linalg.norm(choices - action, axis=1)
    rate_violations = np.zeros(len(choices))
    if has_rate_limit:
        rate_violations = np.maximum(np.abs(choices - previous_action) - max_change, 0).sum(axis=1)
    return np.array(choices[np.lexsort((distances, rate_violations))[0]])


def _clamp_values(values: Array, lower: Array, upper: Array) -> Array:
    """An empty `lower` or `upper` means no bound."""
    return np.array(np.clip(values, lower if lower.size else -np.inf,
                            upper if upper.size else np.inf))
