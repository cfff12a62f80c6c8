"""Closed-loop control: one session, or a batch of sessions that share each round trip."""

import contextlib
import logging
import time as clock
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fpd import errors
from fpd.catalog import Sessions
from fpd.channel import Channel
from fpd.dispatcher import Dispatcher
from fpd.fallback_controller import FallbackController
from fpd.record import Array
from fpd.step import build_step, build_steps, set_step_field
from fpd.step_sender import PendingStep, StepSender
from fpd.v1 import records, spec_pb2, step_pb2
from fpd.v1.records import Decision

FLUSH_TIMEOUT_SECONDS = 30.0


class Decisions(list[Decision]):
    """A list of decisions. `action` and `mean` stack theirs into one row per step.

    The row is NaN for a rejected step that has no action, such as one of a deleted session.
    """

    @property
    def action(self) -> Array:
        return _stack_rows([decision.message.action[:] for decision in self])

    @property
    def mean(self) -> Array:
        return _stack_rows([decision.message.mean[:] for decision in self])


class Session:
    """One plant's control loop, returned by `Client.session`. It is not thread-safe.

    Exiting its `with` block waits until every step is durable. A session that the caller named
    then stays open and can be resumed; an unnamed session is closed.
    """

    def __init__(self, batch: "Batch", opened: spec_pb2.OpenSessionResponse, named: bool,
                 fallback: FallbackController | None) -> None:
        self.info = records.Session(opened.session)  # A snapshot from when it was opened.
        self.name = self.info.name
        self.resumed = opened.resumed
        self.notices = list(opened.notices)
        self.next_step = self.info.next_step
        self.latest = Decision(opened.latest) if opened.HasField("latest") else None
        self._batch = batch
        self._is_named = named
        self._lease = opened.lease
        self._fallback = fallback
        self._last_action: Sequence[float] = ()  # The last one returned to the caller.
        # Stays true if a step raises before it has an action; the next step starts a new episode.
        self._is_step_incomplete = False

    @property
    def environment(self) -> records.Environment:
        """The revision of the environment whose limits the latest decision satisfies."""
        return self._batch.environment

    def step(self, state: Any, applied: ArrayLike | None = None, *,
             disturbances: ArrayLike | None = None, setpoint: ArrayLike | None = None,
             preview: ArrayLike | None = None, new_episode: bool | None = None,
             mode: str | None = None, learn: bool | None = None,
             time: float | None = None) -> Decision:
        """Sends an observation and returns the decision. `Step` in step.proto has each field.

        `state` is an array, or a dict by signal name. None or a masked entry is a missing
        measurement. `applied` is the action applied since the previous step, and is needed if that
        differs from the previous decision's action.
        """
        was_interrupted, self._is_step_incomplete = self._is_step_incomplete, True
        environment = self._batch.environment
        step = build_step(state, environment)
        for name, value in (
                ("applied", applied), ("disturbances", disturbances), ("setpoint", setpoint),
                ("preview", preview), ("new_episode", new_episode), ("mode", mode),
                ("learn", learn), ("time", time)):
            if value is not None:
                set_step_field(step, name, value, environment)
        pending = self._create_pending_step(step, was_interrupted, clock.time())
        self._fill_applied_action(step, environment)
        self._batch._dispatcher.send_steps([pending])
        decision = self._complete_step(pending)
        if decision.message.error_code:
            raise _make_rejection_error([self], Decisions([decision]))
        return decision

    def step_many(self, states: Any, **fields: Any) -> Decisions:
        """Sends consecutive observations, one per row of `states`, in few round trips.

        `fields` are the keyword arguments of `step`. Each has one entry per row, or one value for
        all rows.
        """
        return self._batch._step_sessions([self] * len(states), states, fields)

    def switch_ideal(self, name: str, version: int = 0) -> records.Session:
        """Pins `version` of the ideal, or follows the latest if it is 0. Keeps the learned data."""
        return Sessions(self._batch._channel).switch_ideal(
            self.environment.name, self.name, name, version)

    def flush(self, timeout: float = FLUSH_TIMEOUT_SECONDS) -> None:
        """Waits up to `timeout` seconds until all steps, even deferred or local, are durable."""
        self._batch.flush(timeout)

    def close(self) -> None:
        """Flushes, and closes the session permanently, even if it is named. Keeps its history."""
        self._batch._close_sessions([self])

    def __repr__(self) -> str:
        return f"<fpd.Session {self.environment.name}/{self.name} at step {self.next_step}>"

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exc_info: Any) -> None:
        self._batch.__exit__(*exc_info)

    def _create_pending_step(self, step: step_pb2.Step, was_interrupted: bool,
                             sent_time: float) -> PendingStep:
        step.session = self.name
        step.step = self.next_step
        step.lease = self._lease
        step.sent = sent_time
        if was_interrupted:
            step.new_episode = True
        self.next_step += 1
        return PendingStep(self.name, self.next_step - 1, step)

    def _fill_applied_action(self, step: step_pb2.Step, environment: records.Environment) -> None:
        """Defaults `step.applied` to the last action returned to the caller.

        The server cannot infer it: for a step that is retransmitted after a crash, or was decided
        locally during an outage, it may compute another action than the plant received.
        """
        applied = step.applied
        if not (applied or environment.require_applied or step.mode == step_pb2.MODE_MANUAL):
            applied.extend(self._last_action)

    def _complete_step(self, pending: PendingStep) -> Decision:
        """Returns the server's decision, or a local one if the deadline expired."""
        message = pending.decision
        if message is None or pending.is_local:
            assert self._fallback, "only a step with a deadline can lack a decision"
            message = self._fallback.compute_decision(pending.step, self.environment)
        elif self._fallback:
            self._fallback.observe_decision(message)
        self._last_action = message.action[:]
        self._is_step_incomplete = False
        self.latest = Decision(message)
        return self.latest


class Batch:
    """Sessions of one environment that are stepped in one call, returned by `Client.batch`.

    `sessions[i].step` steps a single session. Exiting the `with` block behaves as for `Session`.
    """

    def __init__(self, channel: Channel, requests: Sequence[spec_pb2.OpenSessionRequest],
                 deadline: float | None, coast: float, on_exit: Callable[["Batch"], None]) -> None:
        _validate_batch_arguments(requests, deadline, coast)
        self.sessions: list[Session] = []
        self._channel = channel
        self._on_exit = on_exit
        self._closed_names: set[str] = set()
        for request in requests:
            response = channel.call(request, spec_pb2.OpenSessionResponse)
            fallback = None if deadline is None else FallbackController(coast, response)
            self.sessions.append(Session(self, response, bool(request.session), fallback))
        log_notices(notice for session in self.sessions for notice in session.notices)
        sender = StepSender(channel, records.Environment(response.environment), len(requests))
        self._dispatcher = Dispatcher(sender, deadline)

    @property
    def environment(self) -> records.Environment:
        return self._dispatcher.sender.environment

    def step(self, states: Any, **fields: Any) -> Decisions:
        """Steps every session, with one row of `states` each.

        `fields` are the keyword arguments of `Session.step`. Each has one entry per session, or
        one value for all. If any step is rejected, `StepRefused.decisions` has every decision.
        """
        return self._step_sessions(self.sessions, states, fields)

    def flush(self, timeout: float = FLUSH_TIMEOUT_SECONDS) -> None:
        """Waits up to `timeout` seconds until all steps, even deferred or local, are durable."""
        self._dispatcher.flush(timeout)
        self._dispatcher.sender.raise_if_data_lost()

    def close(self) -> None:
        """Flushes, and closes all sessions permanently, even named ones."""
        self._close_sessions(self.sessions)

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, *exc_info: Any) -> None:
        try:
            self.flush()
            # After the flush, failing to close a deleted or unreachable session loses no data.
            with contextlib.suppress(errors.Error):
                self._close_sessions(
                    [session for session in self.sessions if not session._is_named])
        finally:
            self._closed_names.update(session.name for session in self.sessions)
            self._dispatcher.stop()
            self._on_exit(self)

    def _step_sessions(self, sessions: list[Session], states: Any,
                       fields: dict[str, Any]) -> Decisions:
        """Row i is a step of `sessions[i]`. A session that repeats has consecutive steps."""
        interrupted_sessions = {session for session in sessions if session._is_step_incomplete}
        for session in sessions:
            session._is_step_incomplete = True
        environment, now = self.environment, clock.time()
        pending_steps = []
        previous_session = None
        for session, step in zip(sessions, build_steps(len(sessions), states, fields, environment)):
            # The previous action is known in advance only for a session's first step in the call.
            is_first_step = session is not previous_session
            pending_steps.append(session._create_pending_step(
                step, is_first_step and session in interrupted_sessions, now))
            if is_first_step:
                session._fill_applied_action(step, environment)
            previous_session = session
        self._dispatcher.send_steps(pending_steps)
        decisions = Decisions()
        previous_session = None
        for session, pending in zip(sessions, pending_steps):
            if session is previous_session:
                session._fill_applied_action(pending.step, environment)
            decisions.append(session._complete_step(pending))
            previous_session = session
        if any(decision.message.error_code for decision in decisions):
            raise _make_rejection_error(sessions, decisions)
        return decisions

    def _close_sessions(self, sessions: list[Session]) -> None:
        self.flush()
        open_names = [session.name for session in sessions
                      if session.name not in self._closed_names]
        for name in open_names:
            if name not in self._dispatcher.sender.taken_over_sessions:
                Sessions(self._channel).close(self.environment.name, name)
            self._closed_names.add(name)
        if len(self._closed_names) == len(self.sessions):
            self._dispatcher.stop()
            self._on_exit(self)


def log_notices(notices: Iterable[str]) -> None:
    """Logs each distinct notice as a warning."""
    for notice in dict.fromkeys(notices):
        logging.getLogger("fpd").warning("%s", notice)


def _validate_batch_arguments(requests: Sequence[spec_pb2.OpenSessionRequest],
                              deadline: float | None, coast: float) -> None:
    environment_names = sorted({request.spec.environment.name for request in requests})
    if len(environment_names) != 1:
        raise errors.InvalidArgument(
            "a batch needs at least one session, all of one environment, but has "
            f"{len(requests)} sessions of the environments {environment_names}")
    if not (deadline is None or 0 < deadline < np.inf):
        raise errors.InvalidArgument(f"deadline: must be positive and finite, but is {deadline}")
    if not coast >= 0:  # Also rejects NaN.
        raise errors.InvalidArgument(f"coast: must be non-negative, but is {coast}")
    name_counts = Counter(request.session for request in requests if request.session)
    if duplicates := [name for name, count in name_counts.items() if count > 1]:
        raise errors.InvalidArgument(f"names: {duplicates[0]!r} is given twice")


def _stack_rows(rows: list[list[float]]) -> Array:
    nan_row = [np.nan] * max(map(len, rows), default=0)
    return np.array([row or nan_row for row in rows])


def _make_rejection_error(sessions: list[Session], decisions: Decisions) -> errors.Error:
    session, decision = next(pair for pair in zip(sessions, decisions) if pair[1].error)
    code = errors.STATUS_CODE_NAMES.get(decision.error_code, "UNKNOWN")
    message = f"step {decision.step} of session {session.name}: {decision.error}"
    if sessions[0] is sessions[-1] and (code == "ABORTED" or not decision.action.size):
        # The only session of the call is lost to this client, so there is no action to apply.
        return errors.make_error(code, message)
    error = errors.StepRefused(message)
    error.code, error.decision, error.decisions = code, decision, decisions
    return error
