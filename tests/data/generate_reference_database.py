#!/usr/bin/python3
"""Writes a reference database with a release's fpd-server, and records how that release resumes.

    tests/data/generate_reference_database.py PROGRAM_DIRECTORY tests/data/format_N

The output is fpd.db, as a killed server leaves it, and expected.json: the database's contents,
and for each open session the steps that follow with their decisions. Add a directory when the
stored format changes. Never regenerate one with a later release: it stands for users' databases.
"""

import argparse
import contextlib
import itertools
import json
import os
import sqlite3
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "client" / "python"), str(ROOT / "tests")]

import fpd  # noqa: E402
from support import reference_database  # noqa: E402
from support.raw_grpc import RawGrpcClient  # noqa: E402

DECIMALS = 4  # Measurements are rounded as a sensor's are, which also keeps the files small.


class Plant:
    """x' = transition(x, u, d) + load + noise, measured as x[outputs], with an input delay."""

    def __init__(self, transition, state, *, noise, outputs=slice(None), delay=0,
                 disturbance=None, seed=0):
        self.state = np.array(state, float)
        self.load = 0.0
        self.actuator_gain = 1.0
        self.step_index = 0
        self._transition = transition
        self._noise = noise
        self._outputs = outputs
        self._delay = delay
        self._disturbance = disturbance
        self._pending_actions = []
        self._random = np.random.default_rng(seed)

    def measure_outputs(self):
        outputs = self.state[self._outputs]
        return (outputs + self._random.normal(0, self._noise, len(outputs))).round(DECIMALS)

    def measure_disturbances(self):
        return [round(self._disturbance(self.step_index), DECIMALS)] if self._disturbance else []

    def apply_action(self, action):
        self._pending_actions.append(self.actuator_gain * np.array(action))
        is_delayed = len(self._pending_actions) <= self._delay
        effective = np.zeros(len(action)) if is_delayed else self._pending_actions.pop(0)
        self.state = (np.array(self._transition(self.state, effective, self.measure_disturbances()))
                      + self.load + self._random.normal(0, self._noise, len(self.state)))
        self.step_index += 1


def make_linear_plant(model, state, **options):
    A, B = np.array(model["A"]), np.array(model["B"])
    E = np.array(model.get("E", np.zeros((len(A), 0))))
    return Plant(lambda x, u, d: A @ x + B @ u + E @ d, state, delay=model.get("delay", 0),
                 **options)


class ClosedLoop:
    """A session and its plant. `continuation` lists the arguments of run_steps after resuming."""

    def __init__(self, raw_client, spec, name, plant, **options):
        self.environment = spec["environment"]["name"]
        self.name = name
        self.plant = plant
        self.continuation = []
        self._sample_time = spec["environment"].get("sample_time")
        text = json.dumps({**spec, "session": {"action": "mean", "seed": 1, **options}})
        raw_client.call("OpenSession", spec=raw_client.call("ReadSpec", text=text).spec,
                        session=name)
        self._raw_client = raw_client
        self._stream = raw_client.open_step_stream(self.environment)

    def resume(self, raw_client):
        self._stream, response = reference_database.resume_session(raw_client, self.environment,
                                                                   self.name)
        return response

    def write_checkpoint(self):
        """The server writes one whenever a session is reopened, and every 256 steps."""
        self.resume(self._raw_client)

    def run_steps(self, count, **fields):
        """`fields` replace those of each step. Returns the steps with their decisions."""
        records = []
        for _ in range(count):
            step = {"step": self.plant.step_index, "state": self.plant.measure_outputs().tolist(),
                    **fields}
            if disturbances := self.plant.measure_disturbances():
                step["disturbances"] = disturbances
            if self._sample_time:  # Without `time`, the wall clock would start a new episode.
                step["time"] = self._sample_time * self.plant.step_index
            decision = self._stream.send_step(session=self.name, **step)
            assert not decision.error, decision.error
            self.plant.apply_action(decision.action)
            records.append({"step": step,
                            "decision": reference_database.convert_decision(decision)})
        return records

    def run_until(self, predicate):
        """Steps until `predicate` holds for a decision."""
        while not predicate(self.run_steps(1)[0]["decision"]):
            assert self.plant.step_index < 1000, f"session {self.name!r} never met {predicate}"

    def send_malformed_steps(self, count):
        for _ in range(count):
            assert self._stream.send_step(session=self.name, step=self.plant.step_index).error

    def continue_with(self, count, **fields):
        self.continuation.append((count, fields))
        return self


def import_random_log(client, environment, name, plants, step_count, limits, hold_steps=1):
    """Imports an episode per plant, with uniform actions that change every `hold_steps`."""
    random = np.random.default_rng(0)
    rows = []
    for (episode, plant), step in itertools.product(enumerate(plants), range(step_count)):
        if step % hold_steps == 0:
            action = random.uniform(*limits, 1).round(2)
        rows.append((plant.measure_outputs(), action, plant.measure_disturbances(), episode))
        plant.apply_action(action)
    states, actions, disturbances, episodes = map(np.array, zip(*rows))
    client.history.add(environment, states, actions, episodes=episodes, name=name,
                       disturbances=disturbances if disturbances.size else None)


def create_furnace_sessions(client, raw_client):
    """`exact` with a Kalman filter, a delay, a disturbance, limits, and each fault response."""
    model = {"A": [[0.8, 0.15], [0.2, 0.75]], "B": [[0.2], [0]], "E": [[0.05], [0.05]], "delay": 2,
             "C": [[0, 1]], "noise": {"std": [0.05, 0.05]}, "measurement_noise": {"std": [0.05]}}
    spec = {"environment": {"name": "furnace", "states": ["temperature"], "actions": ["heater"],
                            "disturbances": ["ambient"], "sample_time": 2, "model": model,
                            "action_min": [0], "action_max": [100], "action_max_change": [15],
                            "state_min": [0], "state_max": [400], "safe_action": [5]},
            "ideal": {"name": "bake", "state": {"mean": [120], "std": [1]},
                      "action": {"std": [5]}}}

    def open_loop(name, step_count):
        plant = make_linear_plant(model, [20, 20], noise=0.05, outputs=[1],
                                  disturbance=lambda step: 20 + float(np.sin(step / 9)))
        loop = ClosedLoop(raw_client, spec, name, plant)
        loop.run_steps(step_count)
        return loop

    def make_preview(*setpoints):
        return {"rows": len(setpoints), "columns": 1, "values": setpoints}

    loop = open_loop("kalman", 235)
    loop.plant.load = -0.6
    loop.run_steps(25, setpoint=[130])
    loop.run_steps(6, preview=make_preview(130, 132, 134))
    yield (loop.continue_with(4).continue_with(3, preview=make_preview(130, 150, 190))
           .continue_with(8, setpoint=[190]).continue_with(8, setpoint=[90]))

    loop = open_loop("missing-measurement", 50)
    loop.run_steps(6, missing=[0])
    loop.write_checkpoint()
    yield loop.continue_with(9, missing=[0]).continue_with(9)

    loop = open_loop("frozen-sensor", 70)
    frozen = loop.plant.measure_outputs().tolist()
    loop.run_steps(2, state=frozen)
    loop.write_checkpoint()
    yield loop.continue_with(16, state=frozen).continue_with(3)

    loop = open_loop("deadband", 30)
    for repeat_count in (3, 2, 6, 12, 20):  # A gateway that reports by exception.
        loop.run_steps(repeat_count, state=loop.plant.measure_outputs().round(1).tolist())
    loop.send_malformed_steps(2)
    loop.write_checkpoint()
    yield loop.continue_with(6)

    loop = open_loop("bumpless-transfer", 0)
    loop.run_steps(20, mode="MODE_MANUAL", applied=[10])
    loop.run_steps(1, applied=[10])
    loop.write_checkpoint()
    yield loop.continue_with(8)

    loop = open_loop("failed-actuator", 60)
    loop.plant.actuator_gain = 0
    loop.run_steps(50)
    loop.write_checkpoint()
    loop.plant.actuator_gain = 1
    yield loop.continue_with(16)


def create_tank_sessions(client, raw_client):
    """`exact` on a measured state: ideal versions, a revision, a closed and an unused session."""
    model = {"A": [[0.9, 0.1], [0, 0.8]], "B": [[0.1, 0], [0.2, 0.5]]}
    environment = {"name": "tanks", "states": ["lower", "upper"], "actions": ["pump", "valve"],
                   "model": model, "action_min": [-4, -4], "action_max": [4, 4]}
    ideal = {"name": "level", "state": {"mean": [2, 1], "std": [0.2, 0.5]},
             "action": {"std": [1, 1]}}
    client.apply({"environment": environment, "ideal": ideal})

    def open_loop(name, step_count, ideal, **options):
        loop = ClosedLoop(raw_client, {"environment": {"name": "tanks"}, "ideal": ideal}, name,
                          make_linear_plant(model, [0, 0], noise=0.02), **options)
        loop.run_steps(step_count)
        return loop

    following = open_loop("following", 20, {"name": "level"})
    pinned = open_loop("pinned", 20, {"name": "level", "version": 1}, action="sample", horizon=4)
    unused = open_loop("unused", 0, {"name": "level"})
    open_loop("closed", 10, {"name": "level"})
    client.sessions.close("tanks", "closed")

    # `following` adopts both changes before the server is killed, and `unused` after it.
    client.apply({"environment": {**environment, "action_max": [3, 3]},
                  "ideal": {**ideal, "state": {"mean": [3, 1], "std": [0.1, 0.5]}}})
    following.run_steps(3)
    client.ideals.merge("tanks", "pooled", [("level", 1), ("level", 2)], weights=[1, 2])
    compromise = open_loop("action-mean", 25, {
        "name": "compromise", "state": {**ideal["state"], "feedback": [[0.5, 0], [0, 0.5]]},
        "action": {"mean": [0, 0], "std": [0.3, 0.3]}})
    compromise.write_checkpoint()
    return [loop.continue_with(6) for loop in (following, pinned, unused, compromise)]


def create_conveyor_session(client, raw_client):
    """`exact` with a delay and no filter."""
    model = {"A": [[0.9]], "B": [[0.5]], "delay": 3}
    spec = {"environment": {"name": "conveyor", "states": ["weight"], "actions": ["feed"],
                            "model": model},
            "ideal": {"state": {"mean": [5], "std": [1]}, "action": {"std": [1]}}}
    loop = ClosedLoop(raw_client, spec, "delay", make_linear_plant(model, [0], noise=0.02))
    for load in (0.4, -0.4) * 4:  # The disturbance estimate oscillates.
        loop.plant.load = load
        loop.run_steps(20)
    loop.run_steps(1, state=[9])  # An outlier for the disturbance estimator.
    loop.write_checkpoint()
    yield loop.continue_with(8)


def create_approximate_session(client, raw_client):
    model = {"A": [[0.9, 0.3], [-0.2, 0.8]], "B": [[0.2], [1]], "noise": {"std": [0.3, 0.3]}}
    spec = {"environment": {"name": "oscillator", "states": ["x", "v"], "actions": ["force"],
                            "model": model},
            "ideal": {"state": {"mean": [1, 0], "std": [0.3, 0.3]}, "action": {"std": [2]}}}
    loop = ClosedLoop(raw_client, spec, "approximate", make_linear_plant(model, [1, 0], noise=0.2),
                      strategy="approximate", action="sample", forgetting=0.99)
    loop.run_steps(270)
    yield loop.continue_with(10)


def create_adaptive_sessions(client, raw_client):
    """`adaptive` while it explores, in a step test, with lags, and around a change of the plant."""
    model = {"A": [[0.7, 0], [0.3, 0.7]], "B": [[0.3], [0]], "E": [[0], [0.1]], "delay": 1}
    spec = {"environment": {"name": "dryer", "states": ["temperature"], "actions": ["power"],
                            "disturbances": ["airflow"], "action_min": [0], "action_max": [10]},
            "ideal": {"state": {"mean": [5], "std": [0.2]}, "action": {"std": [1]}}}

    def make_plant():
        airflow = np.random.default_rng(1).normal(size=1000).tolist()
        return make_linear_plant(model, [0, 0], noise=0.01, outputs=[1],
                                 disturbance=airflow.__getitem__)

    client.apply(spec)
    import_random_log(client, "dryer", "step-test", [make_plant()], 400, (0, 10), hold_steps=3)
    client.history.exclude("dryer", "step-test", from_step=100, to_step=119)

    loop = ClosedLoop(raw_client, spec, "lags", make_plant(), action="sample")
    loop.run_steps(252)
    loop.run_steps(1, state=[8])  # An outlier, which is among the lags at the checkpoint.
    loop.run_steps(8)
    yield loop.continue_with(24)

    loop = ClosedLoop(raw_client, spec, "exploring", make_plant(), own_history=True)
    loop.run_steps(6)
    loop.write_checkpoint()
    loop.run_steps(2)
    yield loop.continue_with(24)

    def open_loop(name, pole, input_gain, prior=None, **options):
        spec = {"environment": {"name": "mixer", "states": ["ratio"], "actions": ["dose"],
                                "action_min": [-10], "action_max": [10],
                                **({"name": "modeled-mixer", "model": prior} if prior else {})},
                "ideal": {"state": {"mean": [1], "std": [0.1]}, "action": {"std": [1]}}}
        plant = make_linear_plant({"A": [[pole]], "B": [[input_gain]]}, [0.1], noise=0.05)
        return ClosedLoop(raw_client, spec, name, plant, strategy="adaptive", own_history=True,
                          **options)

    loop = open_loop("step-test", 0.5, 0.0001)
    loop.run_until(lambda decision: decision["status"] == "STATUS_UNEXPLORED")
    loop.run_steps(5)
    loop.write_checkpoint()
    yield loop.continue_with(12)

    loop = open_loop("unstable", 1.4, 1, action="sample")
    loop.run_steps(11)
    loop.write_checkpoint()
    yield loop.continue_with(12)

    loop = open_loop("gain-change", 0.8, 0.5, action="sample", forgetting=0.999)
    loop.run_steps(330)
    loop.plant.actuator_gain = 1.8
    loop.run_until(lambda decision: decision["diagnostics"]["changes"] == 1)
    loop.run_steps(2)
    loop.write_checkpoint()
    yield loop.continue_with(24)

    loop = open_loop("prior-model", 0.9, 0.2, prior={"A": [[1.05]], "B": [[0.1]]})
    loop.run_steps(3)
    loop.write_checkpoint()
    yield loop.continue_with(8)


def create_history_sessions(client, raw_client):
    """`lazy` and `replay`. Their models are refitted in the background when the history grows, so
    the steps after resuming have `learn: false` to be reproducible."""
    def run_loop(spec, name, plant, resumed_step_count=10, **options):
        loop = ClosedLoop(raw_client, spec, name, plant, **options)
        loop.run_steps(8)
        loop.write_checkpoint()
        loop.run_steps(3)
        return loop.continue_with(resumed_step_count, learn=False)

    model = {"A": [[0.95, 0.1], [-0.1, 0.9]], "B": [[0], [0.3]]}
    spec = {"environment": {"name": "spring", "states": ["x", "v"], "actions": ["force"],
                            "action_min": [-1], "action_max": [1]},
            "ideal": {"state": {"mean": [0.5, 0], "std": [0.2, 1]}, "action": {"std": [1]}}}
    client.apply(spec)
    starts = np.random.default_rng(0).uniform(-2, 2, (15, 2))
    import_random_log(client, "spring", "random-forces",
                      [make_linear_plant(model, start, noise=0.005, seed=seed)
                       for seed, start in enumerate(starts)], 40, (-1, 1))
    client.history.exclude("spring", "random-forces", from_step=40, to_step=79)
    for name, options in {"lazy-linear": {"strategy": "lazy", "action": "sample"},
                          "lazy-lags": {"strategy": "lazy", "lags": 2},
                          "replay": {"strategy": "replay", "action": "sample"}}.items():
        yield run_loop(spec, name, make_linear_plant(model, [-1.5, 0], noise=0.005), **options)

    def step_pendulum(state, torque, _):
        rate = 0.97 * state[1] + 0.1 * (4 * np.sin(state[0]) + 2 * torque[0])
        return state[0] + 0.1 * rate, rate

    starts = np.random.default_rng(0).uniform(-2.5, 2.5, (100, 2))
    for environment, name, limits, options in [
            ("pendulum", "lazy-ilqr", {"action_max_change": [1]}, {}),
            ("relay-pendulum", "lazy-choices", {"action_choices": [[-1.5], [0], [1.5]]},
             {"action": "sample"})]:
        spec = {"environment": {"name": environment, "states": ["angle", "rate"],
                                "actions": ["torque"], "action_min": [-1.5], "action_max": [1.5],
                                **limits},
                "ideal": {"state": {"precision": [10, 1]}, "action": {"precision": [1]}}}
        client.apply(spec)
        import_random_log(client, environment, "random-torques",
                          [Plant(step_pendulum, start, noise=0.001, seed=seed)
                           for seed, start in enumerate(starts)], 15, (-1.5, 1.5))
        loop = run_loop(spec, name, Plant(step_pendulum, [1.6, 0], noise=0.001),
                        resumed_step_count=36, strategy="lazy", **options)
        yield loop.continue_with(2, learn=False, applied=[1.5])  # Makes the rate limit active.
    yield run_loop(spec, "replay-choices", Plant(step_pendulum, [0.3, 0], noise=0.001),
                   strategy="replay")


def write_database(output_directory):
    """Returns the closed loops of the open sessions."""
    with fpd.Server() as server:
        def create_sessions(*factories):
            with fpd.connect(server.address) as client, RawGrpcClient(server.address) as raw_client:
                return [loop for factory in factories for loop in factory(client, raw_client)]

        loops = create_sessions(create_adaptive_sessions, create_conveyor_session,
                                create_furnace_sessions)
        server.start()  # A clean shutdown packs the steps so far from the journal into chunks.
        loops += create_sessions(create_history_sessions, create_approximate_session,
                                 create_tank_sessions)
        server.kill()
        # Merges the write-ahead log into the file and drops free pages. No row changes.
        with contextlib.closing(sqlite3.connect(server.data / "fpd.db")) as database:
            database.execute("VACUUM")
        (output_directory / "fpd.db").write_bytes((server.data / "fpd.db").read_bytes())
    return loops


@contextlib.contextmanager
def serve_copy(output_directory):
    """Yields a client of a server that runs on a fresh copy of the database."""
    with tempfile.TemporaryDirectory() as directory:
        data_directory = reference_database.copy_database(output_directory, Path(directory, "data"))
        with fpd.Server(data=data_directory) as server, RawGrpcClient(server.address) as raw_client:
            yield raw_client


def record_expected(output_directory, loops):
    with serve_copy(output_directory) as raw_client:
        expected = {"contents": reference_database.read_contents(raw_client), "sessions": {}}
    for loop in loops:
        with serve_copy(output_directory) as raw_client:
            latest = reference_database.convert_decision(loop.resume(raw_client).latest)
            steps = [record for count, fields in loop.continuation
                     for record in loop.run_steps(count, **fields)]
        expected["sessions"][f"{loop.environment}/{loop.name}"] = {"latest": latest, "steps": steps}
    return expected


def format_json(value, depth):
    """Returns JSON with a line per entry down to `depth` levels, which gives each step a line."""
    if depth == 0 or not isinstance(value, (dict, list)):
        return json.dumps(value, separators=(",", ":"))
    if isinstance(value, list):
        return "[\n" + ",\n".join(format_json(item, 0) for item in value) + "\n]"
    return "{\n" + ",\n".join(f"{json.dumps(key)}: {format_json(item, depth - 1)}"
                              for key, item in value.items()) + "\n}"


def main():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program_directory", type=Path, help="contains the release's fpd-server")
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    os.environ["FPD_BIN"] = str(arguments.program_directory.resolve())
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    expected = record_expected(arguments.output_directory,
                               write_database(arguments.output_directory))
    (arguments.output_directory / "expected.json").write_text(format_json(expected, 4) + "\n")


if __name__ == "__main__":
    main()
