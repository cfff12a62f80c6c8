"""The HTTP port: a step compared with a static file, and dashboard reads of a long history."""

import json
import socket
import statistics

import numpy as np

import fpd
from support.benchmark import measure_seconds, print_row
from support.http_client import HttpClient
from support.specs import make_tank_spec

LONG_ROW_COUNT = 10_000_000


def measure_medians(functions, rounds):
    """The functions alternate, so that noise affects all equally."""
    samples = [[measure_seconds(function) for function in functions] for _ in range(rounds)]
    return map(statistics.median, zip(*samples))


def time_steps(http):
    # The state never responds, so with limits this would time constrained planning.
    spec = make_tank_spec("steps", action_min=None, action_max=None)
    spec["session"] |= {"durability": "deferred", "offset_free": False}
    http.post("/v1/open", spec, session="one")
    body = json.dumps({"state": [3.25, 1.5]})
    step = ("POST /v1/step?environment=steps&session=one HTTP/1.1\r\nHost: localhost\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}").encode()
    with socket.create_connection((http.url.hostname, http.url.port)) as connection:
        def exchange(request, end):
            connection.sendall(request)
            while not connection.recv(4096).endswith(end):
                pass

        step_seconds, file_seconds = measure_medians([
            lambda: exchange(step, b"}\n"),
            lambda: exchange(b"GET /icon.svg HTTP/1.1\r\nHost: localhost\r\n\r\n", b"</svg>\n\n"),
        ], 10_000)
    print_row("A deferred step by JSON", step_seconds * 1e6, "a small file from the same port",
              file_seconds * 1e6, "µs")


def time_dashboard(http, client):
    sizes = {"long": LONG_ROW_COUNT, "short": 100_000}
    for name, size in sizes.items():
        client.apply(make_tank_spec(name))
        rows = np.random.default_rng(0).normal(size=(size, 3))
        client.history.add(name, rows[:, :2], rows[:, 2:], name="log")

    def scan_series(name, start, width):
        while start < sizes[name]:
            start = http.get("/data/series", environment=name, source="log", width=width,
                             **{"from": start}).body["next"]

    for label, read in {
        "The last 300 of ten million steps": lambda name: scan_series(name, sizes[name] - 300, 1),
        "Coverage of ten million steps": lambda name: http.get("/data/coverage", environment=name),
    }.items():
        long, short = measure_medians([lambda: read("long"), lambda: read("short")], 15)
        print_row(label, long * 1e3, "the same of 100,000", short * 1e3, "ms")
    print_row("All of ten million steps, binned",
              measure_seconds(lambda: scan_series("long", 0, 1 << 15)), "their export to NumPy",
              measure_seconds(lambda: client.history.export("long")), "s")


if __name__ == "__main__":
    with fpd.Server("--http", "127.0.0.1:0") as server, fpd.connect(server.address) as client:
        time_steps(HttpClient(server))
        time_dashboard(HttpClient(server), client)
