"""A database written by an earlier release opens whole, and its sessions decide as they did.

tests/data/generate_reference_database.py describes the sessions. format_1 is from commit 0ea49b9.
"""

import sqlite3
from contextlib import closing

import grpc
import numpy as np
import pytest

from support.raw_grpc import RawGrpcClient
from support.reference_database import (REFERENCE_DIRECTORY, convert_decision, copy_database,
                                        load_expected, read_contents, resume_session)

EXPECTED = load_expected(REFERENCE_DIRECTORY)

# Rounding depends on the compiler and on the CPU's vector width.
RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12


@pytest.fixture
def reference_server(start_server, tmp_path):
    return start_server(data=copy_database(REFERENCE_DIRECTORY, tmp_path / "data"))


@pytest.fixture
def raw_client(reference_server):
    with RawGrpcClient(reference_server.address) as raw_client:
        yield raw_client


def assert_close(actual, expected, path):
    """Compares JSON values. The tolerance of an array is relative to its largest entry."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), path
        for key in expected:
            assert_close(actual[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, (list, float)):
        tolerance = ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * np.abs(expected).max()
        assert actual == pytest.approx(expected, rel=0, abs=tolerance), path
    else:
        assert actual == expected, path


def test_contents_are_unchanged(raw_client):
    assert read_contents(raw_client) == EXPECTED["contents"]


def test_contents_survive_backup_and_restore(reference_server, private_server, tmp_path):
    reference_server.connect().history.backup(tmp_path / "backup.db")
    private_server.connect().history.restore(tmp_path / "backup.db")
    with RawGrpcClient(private_server.address) as raw_client:
        assert read_contents(raw_client) == EXPECTED["contents"]


@pytest.mark.parametrize("path", EXPECTED["sessions"])
def test_resumed_session_makes_the_recorded_decisions(raw_client, path):
    environment, session = path.split("/")
    expected = EXPECTED["sessions"][path]
    stream, response = resume_session(raw_client, environment, session)
    assert_close(convert_decision(response.latest), expected["latest"], "latest")
    for record in expected["steps"]:
        decision = stream.send_step(session=session, **record["step"])
        assert_close(convert_decision(decision), record["decision"], f"step {decision.step}")


def test_closed_session_stays_closed(raw_client):
    with pytest.raises(grpc.RpcError, match="closed") as error:
        resume_session(raw_client, "tanks", "closed")
    assert error.value.code() == grpc.StatusCode.FAILED_PRECONDITION


def test_reference_covers_every_strategy_and_table(tmp_path):
    strategies = {session["options"]["strategy"] for environment in EXPECTED["contents"].values()
                  for session in environment["sessions"] if not session.get("closed")}
    assert strategies == {f"STRATEGY_{name}"
                          for name in ("EXACT", "APPROXIMATE", "ADAPTIVE", "LAZY", "REPLAY")}
    data_directory = copy_database(REFERENCE_DIRECTORY, tmp_path / "data")
    with closing(sqlite3.connect(data_directory / "fpd.db")) as database:
        for table in ("ideals", "sources", "sessions", "journal", "chunks", "exclusions"):
            assert database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] > 0, table
