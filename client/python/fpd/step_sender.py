"""Exactly-once delivery of steps, by retransmission after connection and server failures."""

import logging
import time
from collections import defaultdict, deque
from dataclasses import dataclass

import grpc

from fpd import errors
from fpd.channel import Channel
from fpd.stream import Stream
from fpd.v1 import environment_pb2, records, session_pb2, step_pb2

MAX_UNSENT_STEPS = 100_000  # Per session. A longer outage drops the oldest steps.
_MAX_REQUEST_STEPS = 1024
_MAX_REQUEST_BYTES = 1 << 20
_RETRY_INTERVAL_SECONDS = 0.05
_UNAVAILABLE = grpc.StatusCode.UNAVAILABLE.value[0]
_ABORTED = grpc.StatusCode.ABORTED.value[0]
# gRPC reports a broken connection with any of these status codes.
_CONNECTION_ERROR_CODES = ("UNAVAILABLE", "CANCELLED", "UNKNOWN", "INTERNAL", "DEADLINE_EXCEEDED")

_logger = logging.getLogger("fpd")


@dataclass(slots=True, eq=False)
class PendingStep:
    """A step that is not yet known to be durable, and its result once there is one."""

    session_name: str
    step_number: int
    step: step_pb2.Step
    decision: step_pb2.Decision | None = None
    is_local: bool = False  # The deadline expired, so the fallback controller decides.
    error: errors.Error | None = None

    @property
    def is_awaited(self) -> bool:
        """Whether a caller is still blocked on the result."""
        return self.decision is None and self.error is None and not self.is_local


class StepSender:
    """Owns one step stream and its retransmission buffers.

    One thread at a time may call `send_queued_steps`. Any thread may append to `send_queue` or
    call `stop`.
    """

    def __init__(self, channel: Channel, environment: records.Environment,
                 session_count: int) -> None:
        self.environment = environment
        self.send_queue: deque[PendingStep] = deque()
        self.taken_over_sessions: set[str] = set()  # Another client holds their leases.
        self._data_loss: errors.DataLoss | None = None
        self._queue_capacity = MAX_UNSENT_STEPS * session_count
        self._channel = channel
        self._stream: Stream | None = None
        # By session name, the steps that were sent but are not known to be durable.
        self._unsynced_steps: defaultdict[str, deque[PendingStep]] = defaultdict(deque)
        self._retransmit_queue: deque[PendingStep] = deque()  # A subset of `_unsynced_steps`.
        self._is_connection_lost = False  # The last stream ended with a connection error.
        self._is_stopped = False

    @property
    def pending_step_count(self) -> int:
        return len(self.send_queue) + sum(map(len, list(self._unsynced_steps.values())))

    def send_queued_steps(self, retry_storage_errors: bool = False, flush: bool = False) -> None:
        """Empties `send_queue`, reconnecting as needed. `flush` also waits for durability.

        A storage error is retried once, and the second rejection becomes the step's decision. With
        `retry_storage_errors` it is retried indefinitely, like a connection error. Any other error
        is raised.
        """
        is_retry = False
        while not self._is_stopped:
            try:
                self._exchange_steps(accept_storage_errors=is_retry and not retry_storage_errors)
                if flush:
                    self._finish_stream()
                return
            except errors.Error as error:
                self._cancel_stream()
                if error.code not in _CONNECTION_ERROR_CODES:
                    self._fail_awaited_steps(error)
                    raise
                if is_retry:
                    time.sleep(_RETRY_INTERVAL_SECONDS)
                elif not self._is_stopped:
                    _logger.warning("reconnecting to %s: %s", self._channel.address, error)
                is_retry = self._is_connection_lost = True
            except BaseException:  # After an interrupt, the stream's next response may be stale.
                self._cancel_stream()
                self._fail_awaited_steps(errors.Error("the step was interrupted"))
                if not self._is_stopped:
                    raise
        raise errors.FailedPrecondition("the session is closed")

    def drop_excess_steps(self) -> None:
        """Trims `send_queue` to its capacity. Requires that no step in it is awaited."""
        while len(self.send_queue) > self._queue_capacity:
            self._record_data_loss(
                self.send_queue.popleft(),
                f"the outage was too long for the buffer of {self._queue_capacity} steps")

    def raise_if_data_lost(self) -> None:
        """Raises DataLoss, once, if steps that the plant has acted on will never be stored."""
        data_loss, self._data_loss = self._data_loss, None
        if data_loss:
            raise data_loss

    def stop(self) -> None:
        self._is_stopped = True
        self._cancel_stream()

    def _exchange_steps(self, accept_storage_errors: bool) -> None:
        while self.send_queue or self._retransmit_queue or (
                self._stream is None and self.pending_step_count):
            stream = self._stream or self._open_stream()
            pending_steps, request = self._build_request()
            if not pending_steps:
                return
            response = stream.exchange_message(request)
            if response is None:
                raise errors.Unavailable("the server ended the step stream")
            storage_error = ""
            decisions = step_pb2.StepResponse.FromString(response).decisions
            if decisions[-1].revision > self.environment.revision:
                self._refresh_environment()
            for pending, decision in zip(pending_steps, decisions):
                code = decision.error_code
                if code == _UNAVAILABLE:
                    storage_error = decision.error
                    if not (accept_storage_errors and pending.is_awaited):
                        continue
                self._acknowledge_step(pending, decision, is_rejected=code != 0)
            if storage_error and not accept_storage_errors:
                raise errors.Unavailable(storage_error)
            if storage_error and not (self.send_queue or self._retransmit_queue):
                return self._cancel_stream()  # Reopening it determines which steps were lost.

    def _open_stream(self) -> Stream:
        """Opens a stream, and fills `_retransmit_queue` with the steps that the server lacks.

        The stream is opened before the query, so that a server restart in between breaks it.
        """
        environment_name = self.environment.name
        if self._is_connection_lost:
            self._channel.check_health(environment_name)
        stream = self._stream = self._channel.open_step_stream(environment_name)
        self._retransmit_queue.clear()
        for session_name, unsynced in self._unsynced_steps.items():
            next_step = self._fetch_next_step(session_name) if unsynced else 0
            # An awaited step is retransmitted even if it was stored, to obtain its decision. So is
            # the last step that appears stored: a client that took over may have used its number.
            first_number = max((pending.step_number for pending in unsynced
                                if pending.step_number < next_step and not pending.is_awaited),
                               default=next_step)
            self._retransmit_queue.extend(
                pending for pending in unsynced
                if pending.step_number >= first_number or pending.is_awaited)
        self._is_connection_lost = False
        return stream

    def _fetch_next_step(self, session_name: str) -> int:
        request = session_pb2.GetSessionRequest(environment=self.environment.name,
                                                session=session_name)
        try:
            return self._channel.call(request, session_pb2.GetSessionResponse).session.next_step
        except errors.NotFound:
            return 0  # The server rejects each of its steps, and the other sessions continue.

    def _build_request(self) -> tuple[list[PendingStep], bytes]:
        """Dequeues the steps of one request. Retransmissions have priority."""
        pending_steps: list[PendingStep] = []
        steps: list[step_pb2.Step] = []
        byte_count = 0
        queue = self._retransmit_queue or self.send_queue
        while queue and len(steps) < _MAX_REQUEST_STEPS and byte_count < _MAX_REQUEST_BYTES:
            pending = queue.popleft()
            if queue is self.send_queue:
                self._unsynced_steps[pending.session_name].append(pending)
            pending_steps.append(pending)
            steps.append(pending.step)
            byte_count += pending.step.ByteSize()
        return pending_steps, step_pb2.StepRequest(steps=steps).SerializeToString()

    def _acknowledge_step(self, pending: PendingStep, decision: step_pb2.Decision,
                          is_rejected: bool) -> None:
        unsynced = self._unsynced_steps[pending.session_name]
        if is_rejected:
            self._record_rejection(pending, decision)
            if pending in unsynced:
                unsynced.remove(pending)
        else:
            synced_through = decision.synced_through
            while unsynced and unsynced[0].step_number <= synced_through:
                unsynced.popleft()
        pending.decision = decision

    def _record_rejection(self, pending: PendingStep, decision: step_pb2.Decision) -> None:
        if decision.error_code == _ABORTED:
            self.taken_over_sessions.add(pending.session_name)
        if pending.is_awaited:
            return
        # A rejection without an action applies to the whole session, not only to this step.
        if decision.error_code == _ABORTED or not decision.action:
            first_lost = next(iter(self._unsynced_steps[pending.session_name]), pending)
            self._record_data_loss(first_lost, decision.error)
        else:
            _logger.warning("step %d was refused: %s", pending.step_number, decision.error)

    def _record_data_loss(self, first_lost: PendingStep, cause: str) -> None:
        self._data_loss = self._data_loss or errors.DataLoss(
            f"as far as is known, steps of session '{first_lost.session_name}' from "
            f"{first_lost.step_number} on were not stored: {cause}")

    def _refresh_environment(self) -> None:
        request = environment_pb2.GetEnvironmentRequest(environment=self.environment.name)
        response = self._channel.call(request, environment_pb2.GetEnvironmentResponse)
        self.environment = records.Environment(response.environment)

    def _finish_stream(self) -> None:
        """Half-closes the stream. The server ends it with OK once every step is durable."""
        if self.pending_step_count and self._stream:
            self._stream.exchange_message(None)
            self._unsynced_steps.clear()
        self._cancel_stream()

    def _cancel_stream(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.cancel()

    def _fail_awaited_steps(self, error: errors.Error) -> None:
        """Steps that the plant has already acted on stay queued."""
        for queue in (self.send_queue, *self._unsynced_steps.values()):
            for pending in list(queue):
                if pending.is_awaited:
                    queue.remove(pending)
                    pending.error = error
