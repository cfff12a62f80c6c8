"""`fpd import`: parsing, episode boundaries, atomicity and deduplication."""

import numpy as np
import pytest

import fpd
from support.cli import parse_columns, run_export, run_import
from support.specs import create_environment


def make_column_flags(**column_map):
    return [f"--column={signal}={column}" for signal, column in column_map.items()]


def make_ramp_log(rows, first=0):
    return "x,u\n" + "".join(f"{k},{k % 7}\n" for k in range(first, first + rows))


def test_heater_log_round_trips_and_serves_replay(client, cli, name, shared_directory):
    path = shared_directory / "logs" / "tclab_mimo_steps.txt"
    spec = create_environment(client, name, ["T1", "T2"], ["Q1", "Q2"], sample_time=1)
    run_import(cli, name, path,
               *make_column_flags(Q1=2, Q2=3, T1="Temperature 1", T2="Temperature 2 (degC)"))
    expected = np.loadtxt(path, delimiter=",", skiprows=1)[:, :5]
    table = run_export(cli, name)
    assert np.array_equal(parse_columns(table, "time", "Q1", "Q2", "T1", "T2"), expected)
    assert len(expected) == 599 and set(table["episode"]) == set(table["excluded"]) == {"0"}

    spec["ideal"]["state"]["mean"] = [45, 35]
    with client.session(spec, strategy="replay", action="mean") as session:
        decision = session.step(expected[300, 3:])
    assert decision.status == "ok" and decision.grounds.neighbours > 0
    assert (0 <= decision.action).all() and (decision.action <= 100).all()


@pytest.mark.parametrize("file, column_map, rows, outlier_rows, loadtxt_options", [
    ("dc_motor_prbs.csv", {}, 2000, [], {"delimiter": ",", "skiprows": 1, "usecols": (0, 1)}),
    ("daisy_hair_dryer.dat", {"u": 1, "y": 2}, 1000, [], {}),
    ("reflow_oven_closed_loop.log", {"u": 5, "y": 3}, 1441, list(range(1234, 1358)),
     {"delimiter": ",", "skiprows": 3, "usecols": (4, 2)}),
])
def test_measured_logs_are_parsed_exactly(client, cli, name, shared_directory, file, column_map,
                                          rows, outlier_rows, loadtxt_options):
    create_environment(client, name, ["y"])
    run_import(cli, name, shared_directory / "logs" / file, *make_column_flags(**column_map))
    table = run_export(cli, name)
    assert len(table["y"]) == rows and set(table["episode"]) == {"0"}
    assert np.array_equal(parse_columns(table, "u", "y"),
                          np.loadtxt(shared_directory / "logs" / file, **loadtxt_options))
    assert np.flatnonzero(parse_columns(table, "excluded")).tolist() == outlier_rows


def test_declared_range_drops_the_oven_sensor_failure(client, cli, name, shared_directory):
    create_environment(client, name, ["y"], state_min=[0], state_max=[300], sample_time=0.5)
    path = shared_directory / "logs" / "reflow_oven_closed_loop.log"
    summary = run_import(cli, name, path, *make_column_flags(u=5, y=3))
    assert (summary["rows_stored"], summary["out_of_range"], summary["episodes"]) == (1317, 124, 2)


@pytest.mark.parametrize("seed", range(4))
def test_exactly_the_valid_transitions_are_stored(client, cli, name, seed):
    create_environment(client, name, state_min=[0], state_max=[1e6], sample_time=2)
    rng = np.random.default_rng(seed)
    faults = rng.choice(["", "dropped", "blank", "truncated", "range", "action"], 3000,
                        p=[0.9] + [0.02] * 5)
    faults[[0, -2, -1]] = ""
    row_formats = {"": "{t},{k},1\n", "dropped": "", "blank": "{t},,1\n", "truncated": "{t},{k}\n",
                   "range": "{t},-5,1\n", "action": "{t},{k},NaN\n"}
    text = "".join(row_formats[fault].format(k=k, t=2 * k + rng.uniform(-0.1, 0.1))
                   for k, fault in enumerate(faults))
    summary = run_import(cli, name, text="time,x,u\n" + text)

    episode, x = parse_columns(run_export(cli, name), "episode", "x").T
    is_transition = np.diff(episode) == 0
    is_valid = (faults[:-1] == "") & np.isin(faults[1:], ["", "action"])
    assert np.array_equal(x[:-1][is_transition], np.flatnonzero(is_valid))
    assert (np.diff(x)[is_transition] == 1).all()
    assert summary["out_of_range"] == (faults == "range").sum()
    assert summary["gaps"] > 0
    assert summary["missing"] >= np.isin(faults, ["blank", "truncated"]).sum()


def test_unrecognized_time_header_is_inferred_and_reported(client, cli, name):
    def make_log(seconds):
        return "Uhrzeit;x;u\n" + "".join(f"10:00:{s:02};{s};1\n" for s in seconds)

    create_environment(client, name, sample_time=1)
    run_import(cli, name, text=make_log([1, 2, 3, 9, 10]))
    assert run_export(cli, name)["episode"] == ["0", "0", "0", "1", "1"]
    rejection = cli("import", name, "-", input=make_log([5, 10, 15]), check=False).stderr
    assert "every 5 s" in rejection and "column 1 (Uhrzeit) is taken as the time" in rejection


def test_different_sample_time_is_rejected_or_resampled(client, cli, name):
    create_environment(client, name, sample_time=1)

    def make_log(period):
        return "time,x,u\n" + "".join(f"{k * period},{10 * k * period},{k}\n" for k in range(11))

    for text, flags, expected_error in [(make_log(0.4), [], "a row every 0.4 s"),
                                        (make_log(-1), [], "backwards"),
                                        (make_log(3), ["--resample"], "cannot be resampled")]:
        assert expected_error in cli("import", name, "-", *flags, input=text, check=False).stderr
    run_import(cli, name, "--resample", text=make_log(0.4))
    np.testing.assert_allclose(
        parse_columns(run_export(cli, name), "time", "x", "u"),
        [[0, 0, 0.8], [1, 10, 3.2], [2, 20, 5.8], [3, 30, 8.2], [4, 40, np.nan]])


def test_multiple_files_are_imported_atomically(client, cli, name, tmp_path):
    create_environment(client, name)
    good, bad = tmp_path / "good.csv", tmp_path / "bad.csv"
    good.write_text(make_ramp_log(50_000))
    bad.write_text(make_ramp_log(50_000, first=1) + "7,seven 7\n")
    rejection = cli("import", name, good, bad, check=False)
    assert rejection.returncode == 1 and "bad.csv: line 50002, column 2 (u)" in rejection.stderr
    assert client.history.sources(name) == []

    bad.write_text(make_ramp_log(3, first=1))
    assert run_import(cli, name, good, bad)["episodes"] == 2
    assert run_import(cli, name, bad)["duplicate"]


def test_preview_deduplication_and_deletion(client, cli, name):
    create_environment(client, name)

    def count_steps():
        return {source.name: source.steps for source in client.history.sources(name)}

    preview = cli("import", name, "-", "--preview", input=make_ramp_log(9)).stdout
    assert "would store 9 of 9 rows" in preview and "column 2 (u)" in preview
    assert count_steps() == {}
    run_import(cli, name, text=make_ramp_log(9))
    assert run_import(cli, name, text=make_ramp_log(9).replace(",", ";"))["duplicate"]
    assert run_import(cli, name, text=cli("export", name).stdout)["duplicate"]
    assert count_steps() == {"stdin": 9}

    cli("history", "delete", name, "stdin")
    assert count_steps() == {} and run_import(cli, name, text=make_ramp_log(9))["rows_stored"] == 9


def test_extended_log_replaces_its_prefix(client, cli, name, tmp_path):
    create_environment(client, name)
    run_import(cli, name, "--name", "log", text=make_ramp_log(9))
    client.history.exclude(name, "log", to_step=1)
    for rows in (12, 15):
        (tmp_path / str(rows)).write_text(make_ramp_log(rows))
    run_import(cli, name, tmp_path / "12", tmp_path / "15")
    assert all(run_import(cli, name, text=make_ramp_log(rows))["duplicate"] for rows in (9, 12, 15))
    table = run_export(cli, name)
    assert table["source"] == ["log"] * 15 and table["excluded"] == ["1"] * 2 + ["0"] * 13

    # A log that diverges from it after a common prefix is a separate source.
    assert run_import(cli, name, text=make_ramp_log(9) + "0,0\n")["source"] == "stdin"
    cli("history", "delete", name, "log")
    assert run_import(cli, name, text=make_ramp_log(15))["rows_stored"] == 15


def make_timestamped_log(first, last, x=lambda k: k):
    return "time,x,u\n" + "".join(f"{1_700_000_000 + k},{x(k)},1\n" for k in range(first, last))


@pytest.mark.parametrize("first, last", [(29_940, 40_000), (0, 160), (0, 40_000), (200, 260)])
def test_overlapping_log_is_rejected(
        client, cli, name, tmp_path, first, last):
    create_environment(client, name)
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text(make_timestamped_log(100, 30_000))
    new.write_text(make_timestamped_log(first, last))
    assert "new: the log overlaps 'old'" in cli("import", name, old, new, check=False).stderr
    assert client.history.sources(name) == []
    run_import(cli, name, old)
    assert "new: the log overlaps 'old'" in cli("import", name, new, check=False).stderr
    assert len(client.history.sources(name)) == 1


def test_trimming_an_overlap_as_the_error_advises_loses_no_row(client, cli, name, tmp_path):
    create_environment(client, name)
    run_import(cli, name, text=make_timestamped_log(0, 200))
    new = tmp_path / "new"
    new.write_text(make_timestamped_log(100, 300))
    error = cli("import", name, new, check=False).stderr
    assert "from 2023-11-14T22:15:00Z to 2023-11-14T22:16:39Z; cut the rows between" in error
    run_import(
        cli, name,
        text=make_timestamped_log(100, 101) + make_timestamped_log(199, 300).partition("\n")[2])
    assert set(parse_columns(run_export(cli, name), "x").flat) == set(range(300))


def generate_thermostat_rows(seed):
    rng, x = np.random.default_rng(seed), 20.5
    for k in range(seed, seed + 1440):
        u = int(round(x) < 21)
        yield k, round(x), u
        x += (0.12 if u else -0.1) + rng.normal(0, 0.05)


def generate_oven_rows(seed):
    rng, x = np.random.default_rng(seed), 20
    for k in range(seed, 1440):
        u = 100 if 360 <= k < 1080 else 0
        yield k, round(x + rng.normal(0, 0.15)), u
        x += 0.02 * (20 + u * (0.5 + 0.01 * seed) - x)


def generate_periodic_rows(seed):
    return ((k, 20 + k % 2, k % 2) for k in range(seed, 1440))


def generate_near_duplicate_rows(seed):
    return ((k, k + seed / 10 * (k == 69_000), 1) for k in range(seed, 70_000))


@pytest.mark.parametrize("in_one_command", [False, True])
@pytest.mark.parametrize("generate_rows, count", [(generate_thermostat_rows, 20),
                                                  (generate_oven_rows, 5),
                                                  (generate_periodic_rows, 2),
                                                  (generate_near_duplicate_rows, 2)])
def test_logs_of_similar_plants_are_all_stored(client, cli, name, tmp_path, generate_rows, count,
                                               in_one_command):
    create_environment(client, name)
    paths, rows = [tmp_path / str(seed) for seed in range(count)], 0
    for seed, path in enumerate(paths):
        lines = [f"{1_700_000_000 + 60 * k},{x},{u}\n" for k, x, u in generate_rows(seed)]
        path.write_text("time,x,u\n" + "".join(lines))
        rows += len(lines)
    commands = [paths] if in_one_command else [[path] for path in paths]
    assert sum(run_import(cli, name, *files)["rows_stored"] for files in commands) == rows


def test_suspect_row_is_stored_with_flags_that_exclude_it(client, cli, name):
    create_environment(client, name)
    summary = run_import(cli, name, text="x,u\n" + "20,0\n21,1\n" * 20 + "20.5,1\n")
    assert summary["rows_stored"] == 41
    cli("history", "exclude", name, summary["source"], *summary["warnings"][0].split()[-4:])
    assert list(run_export(cli, name)["excluded"]) == ["0"] * 40 + ["1"]


def test_logs_may_share_their_times_or_a_few_rows(client, cli, name):
    create_environment(client, name)
    for text in (make_timestamped_log(0, 100), make_timestamped_log(0, 200),
                 make_timestamped_log(199, 300), make_timestamped_log(50, 150, lambda k: -k),
                 make_timestamped_log(400, 500, lambda k: 0),
                 make_timestamped_log(450, 600, lambda k: 0)):
        assert run_import(cli, name, text=text)["rows_stored"] == text.count("\n") - 1
    assert run_import(cli, name, text=make_timestamped_log(0, 100))["duplicate"]


def test_killed_import_stores_nothing(private_server, name):
    create_environment(private_server.connect(), name)
    with private_server.cli.start("import", name, "-") as command:
        command.stdin.write(make_ramp_log(900_000))  # Returns once nearly all of it has been read.
        private_server.kill()
        command.kill()
    private_server.start()
    assert private_server.cli("export", name).stdout.count("\n") == 1


def test_log_without_a_transition_is_rejected(client, name):
    create_environment(client, name, state_max=[1])
    with pytest.raises(fpd.InvalidArgument, match="3 are out of range"):
        client.history.add(name, [[2], [3], [4]], [[0], [0], [0]])


@pytest.mark.slow
def test_long_log_is_streamed(private_server, name):
    create_environment(private_server.connect(), name)

    def get_peak_kilobytes(pid):
        with open(f"/proc/{pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))

    with private_server.cli.start("import", name, "-") as command:
        command.stdin.write("x,u\n")
        million_rows = make_ramp_log(1_000_000).removeprefix("x,u\n")
        for _ in range(60):
            command.stdin.write(million_rows)
        peaks = [get_peak_kilobytes(command.pid), get_peak_kilobytes(private_server.process.pid)]
        assert "stored 60000000" in command.communicate()[0]
    raw_kilobytes = 60_000_000 * 16 / 1000
    assert max(peaks) < raw_kilobytes / 8
