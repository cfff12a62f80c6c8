"""Every RPC against every kind of caller, checked against the table in docs/guides/security.md."""

import re
import types

import pytest

import fpd
from support.paths import REPOSITORY_ROOT
from support.raw_grpc import METHODS, RawGrpcClient, make_request, stall_request_streams
from support.servers import Secrets, Server
from support.workload import make_spec

ROLES = ["read", "operate", "admin"]
MANUAL = (REPOSITORY_ROOT / "docs/guides/security.md").read_text()
ROLE_TABLE_ROWS = re.findall(r"^\| `(read|operate|admin)` \|.*\|(.*)\|$", MANUAL, re.MULTILINE)
REQUIRED_ROLES = {method: role for role, methods in ROLE_TABLE_ROWS
                  for method in re.findall(r"\w+", methods)}
AUTH_ERRORS = ("UNAUTHENTICATED", "PERMISSION_DENIED")


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    secrets = Secrets(tmp_path_factory.mktemp("secrets"))
    tokens = {role: secrets.add_token(f"may-{role}", role) for role in ROLES}
    tokens["ovens"] = secrets.add_token("ovens", "admin", "oven*")
    with Server(*secrets.flags) as server:
        server.connect(token=secrets.admin_token, ca=secrets.ca).apply(make_spec("oven-1"))

        def get_status(token, method, environment, header=None):
            with RawGrpcClient(server.address, token, secrets.ca,
                               environment_header=header) as raw_client:
                request = make_scoped_request(method, environment)
                return raw_client.get_call_status(method, request)[0]

        yield types.SimpleNamespace(
            tokens=tokens, get_status=get_status, secrets=secrets, server=server,
            connect=lambda token: server.connect(token=token, ca=secrets.ca))


def make_scoped_request(method, environment):
    request = make_request(method)
    if hasattr(request, "spec"):
        request.spec.environment.name = environment
    elif hasattr(request, "environment"):
        request.environment = environment
    return request


def test_documented_table_has_every_rpc():
    assert REQUIRED_ROLES.keys() == METHODS.keys()


@pytest.mark.parametrize("method", METHODS)
def test_each_rpc_accepts_only_sufficient_roles(deployment, method):
    for invalid_token in (None, "fpd_" + "0" * 64):
        assert deployment.get_status(invalid_token, method, "absent") == "UNAUTHENTICATED"
    for role in ROLES:
        status = deployment.get_status(deployment.tokens[role], method, "absent")
        if ROLES.index(role) < ROLES.index(REQUIRED_ROLES[method]):
            assert status == "PERMISSION_DENIED", role
        else:
            assert status in ("OK", "NOT_FOUND", "INVALID_ARGUMENT"), role


@pytest.mark.parametrize("method",
                         [name for name in METHODS if make_scoped_request(name, "any").ByteSize()])
def test_each_rpc_enforces_the_token_scope(deployment, method):
    token = deployment.tokens["ovens"]
    assert deployment.get_status(token, method, "oven-9") not in AUTH_ERRORS
    assert deployment.get_status(token, method, "kiln") == "PERMISSION_DENIED"
    # Authorization uses the environment in the request, regardless of the header.
    assert deployment.get_status(token, method, "kiln",
                                 header="oven-1") in (*AUTH_ERRORS, "INVALID_ARGUMENT")


@pytest.mark.parametrize("method", ["Backup", "Restore"])
def test_whole_database_calls_need_an_unrestricted_scope(deployment, method):
    assert deployment.get_status(deployment.tokens["ovens"], method, "") == "PERMISSION_DENIED"


@pytest.mark.parametrize("method", ["Step", "Import", "Restore"])
def test_unauthenticated_stream_is_rejected_before_its_first_message(deployment, method):
    with (RawGrpcClient(deployment.server.address, ca=deployment.secrets.ca) as raw_client,
          stall_request_streams() as make_stalled_stream):
        assert raw_client.start_call(method, make_stalled_stream()).code().name == "UNAUTHENTICATED"


def test_lists_omit_environments_outside_the_scope(deployment):
    deployment.connect(deployment.secrets.admin_token).apply(make_spec("kiln-1"))
    listed = deployment.connect(deployment.tokens["ovens"]).environments.list()
    assert [environment.name for environment in listed] == ["oven-1"]


def test_only_an_admin_changes_an_environment(deployment, name):
    operator = deployment.connect(deployment.tokens["operate"])
    operator.apply(make_spec(name, action_max=[1]))
    for change in (operator.apply, operator.design, operator.session):
        with pytest.raises(fpd.PermissionDenied, match="admin"):
            change(make_spec(name, action_max=[100]))
    admin = deployment.connect(deployment.secrets.admin_token)
    assert admin.apply(make_spec(name, action_max=[2])).environment_changed


def test_agent_cannot_modify_the_session_of_another(deployment, name):
    session = deployment.connect(deployment.tokens["operate"]).session(make_spec(name), "mine")
    session.step([1, 0])
    token = deployment.secrets.add_token("other", "operate")
    other_agent = deployment.connect(token)
    for attempt in (lambda: other_agent.session(make_spec(name), "mine"),
                    lambda: other_agent.sessions.close(name, "mine"),
                    lambda: other_agent.sessions.switch_ideal(name, "mine", "steady", 1)):
        with pytest.raises(fpd.PermissionDenied, match="another agent"):
            attempt()
    with RawGrpcClient(deployment.server.address, token, deployment.secrets.ca) as raw_client:
        for step in (0, 1):
            stream = raw_client.open_step_stream(name)
            decision = stream.send_step(session="mine", step=step, state=[1, 0])
            assert "another agent" in decision.error and not decision.action

    assert session.step([2, 0]).step == 1
    assert other_agent.history.export(name).episodes.tolist() == [0, 0]
    deployment.connect(deployment.secrets.admin_token).sessions.close(name, "mine")
