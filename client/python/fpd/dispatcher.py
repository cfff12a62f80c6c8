"""Enforces the step deadline, by choosing the thread that runs a `StepSender`."""

import threading

from fpd import errors
from fpd.step_sender import PendingStep, StepSender


class Dispatcher:
    """Without a deadline, steps are sent on the caller's thread, which has the lowest latency.

    With a deadline, a background thread sends them, and keeps sending any backlog between calls.
    """

    def __init__(self, sender: StepSender, deadline: float | None) -> None:
        self.sender = sender
        self._deadline = deadline
        self._condition = threading.Condition()
        self._thread: threading.Thread | None = None
        self._has_work = False
        self._is_flushing = False
        self._flush_error: errors.Error | None = None
        self._is_stopped = False

    def send_steps(self, pending_steps: list[PendingStep]) -> None:
        """On return, each step has a `decision` or has `is_local` set."""
        if self._is_stopped:
            raise errors.FailedPrecondition("the session is closed")
        self.sender.send_queue.extend(pending_steps)
        if self._deadline is None and not self._is_flushing:
            return self.sender.send_queued_steps()
        with self._condition:
            self._wake_thread()
            try:
                self._condition.wait_for(
                    lambda: not any(pending.is_awaited for pending in pending_steps),
                    self._deadline)
            finally:
                for pending in pending_steps:
                    if pending.is_awaited:
                        pending.is_local = pending.step.local = True
                self.sender.drop_excess_steps()
        for pending in pending_steps:
            if pending.error:
                raise pending.error

    def flush(self, timeout: float) -> None:
        # The count is unreliable once the background thread exists: it moves steps between queues.
        if self._is_stopped or not (self._thread or self.sender.pending_step_count):
            return
        with self._condition:
            self._is_flushing = True
            self._wake_thread()
            if not self._condition.wait_for(lambda: not self._is_flushing, timeout):
                raise errors.Unavailable(
                    f"after {timeout:g} s, {self.sender.pending_step_count} steps are not known "
                    "to be on the server's disk")
        if self._flush_error:
            raise self._flush_error

    def stop(self) -> None:
        with self._condition:
            self._is_stopped = True
            self._condition.notify_all()
        self.sender.stop()

    def _wake_thread(self) -> None:
        """Starts the background thread on first use. Requires `_condition` to be held."""
        self._has_work = True
        if self._thread is None:
            self._thread = threading.Thread(target=self._run_send_loop, name="fpd step sender",
                                            daemon=True)
            self._thread.start()
        self._condition.notify_all()

    def _run_send_loop(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._has_work or self._is_stopped)
                if self._is_stopped:
                    return
                self._has_work, flush = False, self._is_flushing
            send_error = None
            try:
                self.sender.send_queued_steps(retry_storage_errors=True, flush=flush)
            except errors.Error as error:
                send_error = error  # Awaited steps receive it through `PendingStep.error`.
            with self._condition:
                if flush:
                    self._is_flushing, self._flush_error = False, send_error
                self._condition.notify_all()
