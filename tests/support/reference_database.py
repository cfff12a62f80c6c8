"""Reads a server's contents and decisions in the form of a reference database's expected.json."""

import collections
import hashlib
import json
import shutil

from google.protobuf.json_format import MessageToDict

from support.paths import REPOSITORY_ROOT
from support.raw_grpc import make_request

REFERENCE_DIRECTORY = REPOSITORY_ROOT / "tests" / "data" / "format_1"

# Message texts are left out, since a release may reword them.
DECISION_FIELDS = ("status", "action", "mean", "gain", "offset", "covariance", "rule_state",
                   "probabilities", "ideal_version", "revision")
ROW_FIELDS = ("states", "disturbances", "actions", "episodes", "times", "steps", "excluded",
              "setpoints", "advised", "modes", "statuses", "ideal_versions")


def copy_database(reference_directory, data_directory):
    """Returns `data_directory`, ready for `fpd-server --data`."""
    data_directory.mkdir()
    shutil.copyfile(reference_directory / "fpd.db", data_directory / "fpd.db")
    return data_directory


def load_expected(reference_directory):
    return json.loads((reference_directory / "expected.json").read_text())


def convert_message(message):
    return MessageToDict(message, preserving_proto_field_name=True)


def convert_decision(decision):
    """Returns the decision's DECISION_FIELDS, and its diagnostics by name."""
    fields = convert_message(decision)
    return {**{name: fields[name] for name in DECISION_FIELDS if name in fields},
            "diagnostics": {figure.name: figure.value for figure in decision.grounds.figures}}


def resume_session(raw_client, environment, session):
    """Returns a step stream, and the OpenSession response."""
    response = raw_client.call("OpenSession", spec={"environment": {"name": environment}},
                               session=session)
    assert response.resumed, f"session {session!r} is not in environment {environment!r}"
    return raw_client.open_step_stream(environment), response


def read_contents(raw_client):
    """Returns everything that the API shows of the database, by environment."""
    return {environment.name: _read_environment(raw_client, environment.name)
            for environment in raw_client.call("ListEnvironments").environments}


def _read_environment(raw_client, environment):
    def call(method, **fields):
        return raw_client.call(method, environment=environment, **fields)

    ideals = [call("GetIdeal", ideal={"name": ideal.name, "version": ideal.version}).ideal
              for latest in call("ListIdeals").ideals
              for ideal in call("ListIdeals", name=latest.name).ideals]
    return {**convert_message(call("GetEnvironment")),
            "ideals": [convert_message(ideal) for ideal in ideals],
            "sessions": [convert_message(session) for session in call("ListSessions").sessions],
            "sources": [convert_message(source) for source in call("ListSources").sources],
            "row_digests": _compute_row_digests(raw_client, environment)}


def _compute_row_digests(raw_client, environment):
    """Returns a SHA-256 digest of each source's rows, however the export is split in messages."""
    sources = collections.defaultdict(lambda: collections.defaultdict(list))
    request = make_request("Export", environment=environment)
    for response in raw_client.start_call("Export", [request]):
        columns = sources[response.source]
        for name in ROW_FIELDS:
            columns[name].extend(getattr(response.rows, name))
        columns["ideal"].extend([response.rows.ideal] * len(response.rows.steps))
    return {source: hashlib.sha256(json.dumps(columns).encode()).hexdigest()
            for source, columns in sources.items()}
