"""Encryption, tokens and safe defaults. test_roles.py has what each token may do."""

import contextlib
import os
import ssl
import subprocess
import urllib.error
import urllib.request

import grpc
import pytest

import fpd
from support.polling import wait_until
from support.raw_grpc import RawGrpcClient, make_request
from support.servers import Secrets, run_server_command
from support.workload import make_spec


@pytest.fixture
def secrets(tmp_path):
    return Secrets(tmp_path / "secrets")


def get_grpc_status(server, **credentials):
    with RawGrpcClient(server.address, **credentials) as raw_client:
        return raw_client.get_call_status("ListEnvironments", make_request("ListEnvironments"))[0]


def get_http_status(server, path, ca, token=None, cert=None, key=None):
    context = ssl.create_default_context(cafile=ca)
    if cert:
        context.load_cert_chain(cert, key)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                         urllib.request.HTTPSHandler(context=context))
    opener.addheaders = [("Authorization", f"Bearer {token}")] if token else []
    try:
        return opener.open(server.dashboard.rstrip("/") + path, timeout=60).status
    except urllib.error.HTTPError as error:
        return error.code


def create_certificate(directory, name, authority=None):
    files = {"cert": directory / f"{name}.crt", "key": directory / f"{name}.key"}
    signer = ["-CA", authority["cert"], "-CAkey", authority["key"]] if authority else []
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}", *signer,
                    "-out", files["cert"], "-keyout", files["key"]],
                   check=True, capture_output=True)
    return files


def test_cli_suggests_tls_only_when_it_may_be_the_cause(start_server, secrets):
    server = start_server(*secrets.flags)

    def get_cli_error(**variables):
        result = server.cli("environments", "list", env=variables, check=False)
        assert result.returncode == 1
        return result.stderr

    assert "if it uses TLS, set FPD_CA" in get_cli_error()
    assert "FPD_CA" not in get_cli_error(FPD_CA=str(secrets.ca))
    server.stop()
    assert "no fpd server answers" in (message := get_cli_error()) and "FPD_CA" not in message


def test_init_secures_both_ports(start_server, secrets, tmp_path):
    assert {file.name: file.stat().st_mode & 0o077 for file in secrets.directory.iterdir()} == {
        "tls.crt": 0o044, "tls.key": 0, "tokens": 0}
    server = start_server(*secrets.flags, "--http", "127.0.0.1:0")
    client = server.connect(token=secrets.admin_token, ca=secrets.ca)
    with client.session(make_spec("tank")) as session:
        assert session.step([1, 0]).status == "ok"
    credentials = {"FPD_TOKEN": secrets.admin_token, "FPD_CA": str(secrets.ca)}
    assert "tank" in server.cli("environments", "list", env=credentials).stdout

    assert get_grpc_status(server, token=secrets.admin_token) == "UNAVAILABLE"
    assert get_grpc_status(server, token=secrets.admin_token,
                           ca=Secrets(tmp_path / "other").ca) == "UNAVAILABLE"
    assert get_http_status(server, "/metrics", secrets.ca) == 401
    assert get_http_status(server, "/metrics", secrets.ca, secrets.admin_token) == 200
    assert run_server_command("health", *secrets.flags, "--listen", server.address).returncode == 0


def test_mutual_tls_accepts_only_certificates_from_the_ca(start_server, secrets, tmp_path):
    authority = create_certificate(tmp_path, "authority")
    plant = create_certificate(tmp_path, "plant", authority)
    self_signed = create_certificate(tmp_path, "self-signed")
    flags = ["--tls-cert", secrets.ca, "--tls-key", secrets.directory / "tls.key",
             "--tls-client-ca", authority["cert"]]
    server = start_server(*flags, "--http", "127.0.0.1:0")

    assert server.connect(ca=secrets.ca, **plant).session(make_spec("tank")).step([1, 0]).step == 0
    server.cli("environments", "list", env={"FPD_CA": secrets.ca, "FPD_CERT": plant["cert"],
                                            "FPD_KEY": plant["key"]})
    assert get_http_status(server, "/metrics", secrets.ca, **plant) == 200
    assert run_server_command("health", *flags, "--listen", server.address,
                              "--cert", plant["cert"], "--key", plant["key"]).returncode == 0
    for certificate in ({}, self_signed):
        assert get_grpc_status(server, ca=secrets.ca, **certificate) == "UNAVAILABLE"
        with pytest.raises(OSError):
            get_http_status(server, "/metrics", secrets.ca, **certificate)


def test_revocation_applies_to_every_server_and_open_stream(start_server, secrets):
    server, replica = start_server(*secrets.flags), start_server(*secrets.flags)
    token = secrets.add_token("plant", "operate")
    assert get_grpc_status(replica, token=token, ca=secrets.ca) == "OK"
    session = server.connect(token=token, ca=secrets.ca).session(make_spec("tank"), "one")
    session.step([1, 0])

    with RawGrpcClient(server.address, token, secrets.ca) as raw_client:
        watch = raw_client.start_call(
            "WatchIdeal", [make_request("WatchIdeal", environment="tank", name="steady")])
        next(watch)
        secrets.revoke_token("plant")
        for target in (server, replica):
            assert get_grpc_status(target, token=token, ca=secrets.ca) == "UNAUTHENTICATED"
        with pytest.raises(fpd.Unauthenticated, match="revoked"):
            wait_until(lambda: session.step([1, 0]) is None)
        server.connect(token=secrets.admin_token, ca=secrets.ca).apply(make_spec("tank", [1, 1]))
        with pytest.raises(grpc.RpcError, match="revoked"):
            next(watch)

    # A new token of the same name owns the same sessions.
    renewed = server.connect(token=secrets.add_token("plant", "operate"), ca=secrets.ca)
    assert renewed.session(make_spec("tank"), "one").resumed


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_tokens_appear_in_no_log_file_or_message(start_server, secrets, log_format):
    server = start_server(*secrets.flags, "--http", "127.0.0.1:0", "--log-format", log_format)
    tokens = [secrets.admin_token, secrets.add_token("reader", "read"),
              secrets.add_token("revoked", "operate"), "fpd_" + "1234567890abcdef" * 4]
    secrets.revoke_token("revoked")
    outputs = []
    for token in tokens:
        with contextlib.suppress(fpd.Error), server.connect(token=token, ca=secrets.ca) as client:
            client.session(make_spec("tank")).step([1, 0])
        get_http_status(server, f"/metrics?token={token}", secrets.ca, token)
        get_grpc_status(server, token=token)
        outputs.append(server.cli("environments", "show", "absent", check=False,
                                  env={"FPD_TOKEN": token, "FPD_CA": str(secrets.ca)}).stderr)
    outputs.append(run_server_command("tokens", "list", *secrets.flags, check=True).stdout)

    # A token pasted into the token file in place of its hash.
    token_path = secrets.directory / "tokens"
    token_file = token_path.read_text()
    token_path.write_text(f"{token_file}pasted admin * {tokens[-1]}\n{tokens[-1]}\n")
    assert get_grpc_status(server, token=tokens[-1], ca=secrets.ca) == "UNAUTHENTICATED"
    server.stop()
    assert "the line is ignored" in server.log
    outputs += [
        token_file, server.log,
        *(file.read_text("latin-1") for file in server.data.iterdir() if file.is_file())]
    assert not [token for token in tokens if token[4:36] in "".join(outputs)]


@pytest.mark.parametrize("flag", ["--listen", "--http"])
@pytest.mark.parametrize("address, configured, expected_error", [
    ("0.0.0.0:0", "", "encryption or authentication"), ("[::]:0", "", "encryption or"),
    ("0.0.0.0:0", "tls", "no authentication"), ("0.0.0.0:0", "tokens", "no encryption")])
def test_non_loopback_address_needs_encryption_and_authentication(secrets, flag, address,
                                                                  configured, expected_error):
    flags = {"tls": ["--tls-cert", secrets.ca, "--tls-key", secrets.directory / "tls.key"],
             "tokens": ["--tokens", secrets.directory / "tokens"]}.get(configured, [])
    # The data path is invalid, so even a server that failed this test would open no port.
    result = run_server_command(
        "--data", "/dev/null/data", flag, address, *flags,
        env={**os.environ, "FPD_LISTEN": "127.0.0.1:0", "FPD_INSECURE": "false"})
    assert result.returncode == 1 and not result.stdout
    assert f"{flag} {address} is beyond loopback" in result.stderr
    assert expected_error in result.stderr
