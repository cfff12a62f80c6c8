"""Waiting for a condition that another thread or process makes true."""

import time

TIMEOUT_SECONDS = 60


def wait_until(predicate):
    """Polls `predicate` until it returns a true value, and returns that value."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"{predicate} is still false after {TIMEOUT_SECONDS} s"
        time.sleep(0.02)
    return result
