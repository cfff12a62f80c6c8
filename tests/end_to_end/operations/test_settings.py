"""The flags, environment variables and log of fpd-server."""

import json
import os
import re

import pytest

from support.paths import REPOSITORY_ROOT
from support.servers import Secrets, run_server_command


def test_manual_documents_every_flag():
    flags = set(re.findall(r"^  (--[a-z-]+)", run_server_command("--help").stdout, re.MULTILINE))
    manual = re.findall(r"`(--[a-z-]+)", (REPOSITORY_ROOT / "docs/guides/server.md").read_text())
    assert "--listen" in flags and flags - {"--version"} <= set(manual)


def test_flag_overrides_environment_variable(tmp_path):
    variables = {"FPD_TOKENS": "from-variable"}
    flags = ["--data", "/dev/null/data", "--listen", "127.0.0.1:0"]
    assert "from-variable" in run_server_command(*flags, env=variables, cwd=tmp_path).stderr
    flags += ["--tokens", "from-flag"]
    assert "from-flag" in run_server_command(*flags, env=variables, cwd=tmp_path).stderr


@pytest.mark.parametrize("flags, expected_error", [
    (["--http", "8080"], "HOST:PORT"), (["--http", "127.0.0.1:65536"], "HOST:PORT"),
    (["--threads", "-1"], "--threads"), (["--tls-key", "key"], "go together"),
    (["--tls-client-ca", "ca"], "needs --tls-cert"), (["--tokens", "absent"], "absent"),
    (["--map", "absent"], "replica"), (["--log-level", "loud"], "--log-level")])
def test_invalid_setting_is_named(tmp_path, flags, expected_error):
    result = run_server_command("--listen", "127.0.0.1:0", *flags, cwd=tmp_path)
    assert result.returncode != 0 and expected_error in result.stderr and not os.listdir(tmp_path)


def test_init_overwrites_nothing_and_renews_without_new_tokens(tmp_path):
    secrets = Secrets(tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert "exists" in run_server_command("init", tmp_path).stderr
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}
    secrets.ca.unlink()
    (tmp_path / "tls.key").unlink()
    assert run_server_command("init", tmp_path, check=True).stdout == ""
    assert [file.name for file in before if file.read_bytes() == before[file]] == ["tokens"]


def test_special_characters_are_escaped_in_log_fields(start_server, tmp_path):
    data = tmp_path / 'a\n"b": 1, c=d'
    [line] = start_server("--log-format", "json", data=data / "json").log.splitlines()
    assert json.loads(line)["data"] == str(data / "json")
    [line] = start_server(data=data / "text").log.splitlines()
    assert json.loads(line.partition(" data=")[2]) == str(data / "text")


def test_token_in_a_logged_value_is_redacted(start_server, tmp_path):
    log = start_server(data=tmp_path / ("fpd_" + "ab" * 32)).log
    assert "fpd_..." in log and "abab" not in log
