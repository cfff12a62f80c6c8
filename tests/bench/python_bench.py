"""A step from the Python client, compared with plain grpcio."""

import contextlib
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from queue import SimpleQueue

import grpc
import numpy as np

import fpd
from fpd.v1.step_pb2 import Step, StepRequest, StepResponse
from support.benchmark import print_row, serve_command
from support.paths import BUILD_DIRECTORY

STATE = np.array([0.001, 0.002, 0.003, 0.004])
SPEC = {"environment": {"name": "plant", "states": list("wxyz"), "actions": list("ab"),
                        "model": {"A": 0.9 * np.eye(4), "B": np.eye(4, 2)}},
        "ideal": {"name": "rest", "state": {"std": np.ones(4)}, "action": {"std": np.ones(2)}}}
RoundTrip = Callable[[], object]


def serve_echo(*database: str) -> contextlib.AbstractContextManager[str]:
    """A C++ server that sends a fixed decision, after a synced commit if it has a database."""
    return serve_command(BUILD_DIRECTORY / "bench" / "step_tool", "echo", *database)


def open_raw_stream(address: str) -> Callable[[StepRequest], StepResponse]:
    requests = SimpleQueue()
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    responses = channel.stream_stream("/fpd.v1.SessionService/Step", StepRequest.SerializeToString,
                                      StepResponse.FromString)(iter(requests.get, None))

    def exchange(request: StepRequest, _keep_alive: grpc.Channel = channel) -> StepResponse:
        requests.put(request)
        return next(responses)

    return exchange


def make_echo_round_trip(address: str) -> RoundTrip:
    """Sends one prebuilt message, and does not inspect the reply."""
    exchange = open_raw_stream(address)
    request = StepRequest(steps=[Step(session="s-0123456789ab", step=1, state=STATE)])
    return lambda: exchange(request)


def make_raw_batch_round_trip(client: fpd.Client, states: np.ndarray) -> RoundTrip:
    """Uses only the generated messages, with no resumption and no validation."""
    names = [session.name for session in client.batch(SPEC, len(states)).sessions]
    exchange, step_numbers = open_raw_stream(client.address), itertools.count()

    def round_trip() -> np.ndarray:
        number = next(step_numbers)
        steps = [Step(session=name, step=number, state=state)
                 for name, state in zip(names, states.tolist())]
        response = exchange(StepRequest(environment="plant", steps=steps))
        return np.array([decision.action[:] for decision in response.decisions])

    return round_trip


def measure_medians(count: int, *round_trips: RoundTrip) -> list[float]:
    """Returns microseconds. The functions alternate in ten rounds of `count` calls each."""
    times = [[] for _ in round_trips]
    for _, (round_trip, samples) in itertools.product(range(10), zip(round_trips, times)):
        for _ in range(count):
            start = time.perf_counter()
            round_trip()
            samples.append(1e6 * (time.perf_counter() - start))
    return [statistics.median(samples) for samples in times]


def main() -> None:
    with (fpd.local() as client, tempfile.TemporaryDirectory() as directory, serve_echo() as plain,
          serve_echo(f"{directory}/echo.db") as syncing):
        def make_session_round_trip(**options: object) -> RoundTrip:
            session = client.session(SPEC, **options)
            return lambda: session.step(STATE).action

        bare, deferred, with_deadline, bare_synced, synced = measure_medians(
            300, make_echo_round_trip(plain), make_session_round_trip(durability="deferred"),
            make_session_round_trip(durability="deferred", deadline=10),
            make_echo_round_trip(syncing), make_session_round_trip())
        print_row("A step from Python, deferred", deferred, "bare grpcio echo", bare, "µs", "≤ 1.5")
        print_row("The same with a deadline", with_deadline, "bare grpcio echo", bare, "µs",
                  "≤ 1.5")
        print_row("A step from Python, synced", synced, "that echo with a synced commit",
                  bare_synced, "µs", "≤ 1.5")
        print_row("The same", synced, "bare grpcio echo", bare, "µs")

        for size in (64, 1000):
            states, batch = np.tile(STATE, (size, 1)), client.batch(SPEC, size)
            batched, raw = measure_medians(3000 // size, lambda: batch.step(states).action,
                                           make_raw_batch_round_trip(client, states))
            print_row(f"A step in a Python batch of {size}, synced", batched / size,
                      "grpcio by hand, same server", raw / size, "µs", "≤ 1.5")


if __name__ == "__main__":
    main()
