"""The speed and disk use of import, export, listing and backup."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import fpd
from support.benchmark import measure_seconds, print_row
from support.paths import PROGRAM_DIRECTORY

ROW_COUNT = 1_000_000
STATES, ACTIONS = ["a", "b", "c", "d"], ["u", "v"]
RAW_BYTES = 8 * len(STATES + ACTIONS)
SPEC = {"environment": {"name": "plant", "states": STATES, "actions": ACTIONS,
                        "model": {"A": (0.9 * np.eye(4)).tolist(), "B": np.eye(4, 2).tolist()}},
        "ideal": {"name": "calm", "state": {"precision": [1] * 4},
                  "action": {"precision": [1] * 2}},
        "session": {"strategy": "exact"}}
PROGRAM = PROGRAM_DIRECTORY / "fpd"
rng = np.random.default_rng(0)


def make_command(server, *arguments):
    return [PROGRAM, *map(str, arguments), "--server", server.address]


def time_command(arguments):
    return measure_seconds(lambda: subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL))


def write_log(path):
    line = ",".join(["%.6f"] * 6) + "\n"
    with open(path, "w") as file:
        file.write(",".join(STATES + ACTIONS) + "\n")
        for _ in range(100):
            values = tuple(rng.normal(size=6 * ROW_COUNT // 100).tolist())
            file.write(line * (ROW_COUNT // 100) % values)


def add_random_rows(client, count):
    client.history.add("plant", rng.normal(size=(count, 4)), rng.normal(size=(count, 2)))


def measure_disk_bytes(server):
    server.stop()
    return sum(file.stat().st_size for file in server.data.glob("fpd.db*"))


def time_import(directory, log):
    fpd_seconds, sqlite_seconds = [], []
    for repetition in range(2):
        with fpd.Server() as server, fpd.connect(server.address) as client:
            client.apply(SPEC)
            fpd_seconds.append(time_command(make_command(server, "import", "plant", log)))
            size = measure_disk_bytes(server)
        columns = ", ".join(f"{signal} REAL" for signal in STATES + ACTIONS)
        sqlite_seconds.append(
            time_command([
                "sqlite3", directory / f"{repetition}.db", f"CREATE TABLE log ({columns})",
                f".import --csv --skip 1 {log} log"]))
    print_row("Import of a million rows", min(fpd_seconds), "sqlite3 .import", min(sqlite_seconds),
              "s", "≤ 0.5")
    print_row("Disk per imported tuple, to six decimals", size / ROW_COUNT, "its raw doubles",
              RAW_BYTES, "B", "≤ 2")


def measure_session_size():
    session_count, step_count = 50, 1000
    with fpd.Server() as server:
        with fpd.connect(server.address) as client, client.batch(SPEC, session_count) as batch:
            for _ in range(step_count):
                batch.step(rng.normal(size=(session_count, 4)))
        print_row("Disk per step of a session",
                  measure_disk_bytes(server) / (session_count * step_count), "its raw doubles",
                  RAW_BYTES, "B", "≤ 2")


def time_maintenance(server, directory):
    backup = directory / "backup.db"
    listing = make_command(server, "history", "list", "plant")
    times = {"Export": time_command(make_command(server, "export", "plant")),
             "Listing": min(time_command(listing) for _ in range(3)),
             "Backup": time_command(make_command(server, "backup", backup))}
    with fpd.Server() as other:
        times["Restore"] = time_command(make_command(other, "restore", backup))
    backup.unlink()
    return times


def main():
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        log = directory / "log.csv"
        write_log(log)
        time_import(directory, log)
        measure_session_size()
        with fpd.Server() as server, fpd.connect(server.address) as client:
            client.apply(SPEC)
            add_random_rows(client, ROW_COUNT)
            small = time_maintenance(server, directory)
            for _ in range(9):
                add_random_rows(client, ROW_COUNT)
            for name, large in time_maintenance(server, directory).items():
                print_row(f"{name} of ten million rows", large, "of one million", small[name], "s",
                          "about 10")


if __name__ == "__main__":
    main()
