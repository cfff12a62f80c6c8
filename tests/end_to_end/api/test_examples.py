"""Runs each program in client/examples."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.paths import BUILD_DIRECTORY, EXAMPLE_DIRECTORY, REPOSITORY_ROOT


def run_program(*command, **variables):
    result = subprocess.run(command, env={**os.environ, **variables}, capture_output=True,
                            text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def parse_number(pattern, text):
    """Returns the number that stands at the "#" of `pattern`."""
    return float(re.search(pattern.replace("#", r"(-?[\d.]+)"), text)[1])


def test_quickstart_reaches_its_setpoint():
    output = run_program(sys.executable, EXAMPLE_DIRECTORY / "quickstart.py")
    assert parse_number("position #", output) == 1


def test_pendulum_is_swung_up_from_a_random_log():
    output = run_program(sys.executable, EXAMPLE_DIRECTORY / "pendulum.py")
    assert abs(parse_number("# degrees", output)) < 3


def test_gymnasium_pendulum_is_swung_up():
    pytest.importorskip("gymnasium")
    output = run_program(sys.executable, EXAMPLE_DIRECTORY / "pendulum_gym.py")
    assert parse_number("return #", output) > -200


def test_shared_history_helps_a_new_agent():
    output = run_program(sys.executable, EXAMPLE_DIRECTORY / "agents.py")
    assert "pools precise, brisk, calm, frugal" in output
    for agent in ("precise", "brisk", "calm", "frugal"):
        assert parse_number(f"{agent}: #", output) < 1  # Each cart starts at 1.
    assert parse_number("sharing: #", output) < parse_number("alone: #", output)


def test_cpp_plant_reaches_its_setpoint_without_offset(private_server):
    program = BUILD_DIRECTORY / "examples" / "plant"
    if not program.exists():
        pytest.skip("the target example_plant is not built")
    output = run_program(program, EXAMPLE_DIRECTORY / "cpp" / "heater.yaml",
                         FPD_SERVER=private_server.address)
    client = private_server.connect()
    [session] = client.sessions.list("cpp-heater")
    assert session.closed and session.next_step == 300

    log = client.history.export("cpp-heater")
    temperature, power = log.states[:, 0], log.advised[:, 0]
    assert_allclose(temperature[1:], 0.95 * temperature[:-1] + 0.75 + 0.03 * power[:-1])
    assert (temperature[0], power[0]) == (15, 100)
    assert 0 <= power.min() and power.max() <= 100 and temperature.max() < 45.5
    # The model's ambient is 5 °C too warm, so it predicts that 41.7% holds 45 °C. It takes 50%.
    assert_allclose(temperature[-100:], 45, atol=1e-3)
    assert_allclose(power[-100:], 50, atol=1e-2)

    printed = np.array(re.findall(r"(\S+) °C, power (\S+)%", output), float)
    assert_allclose(printed, np.c_[temperature, power][::30], rtol=1e-5)


def test_ruby_plant_reaches_its_setpoint_from_the_proto_alone(private_server, tmp_path):
    if not shutil.which("grpc_ruby_plugin") or not shutil.which("ruby"):
        pytest.skip("needs ruby-grpc and protobuf-compiler-grpc")
    run_program("protoc", f"-I{REPOSITORY_ROOT}/proto", f"--ruby_out={tmp_path}",
                f"--grpc_out={tmp_path}",
                f"--plugin=protoc-gen-grpc={shutil.which('grpc_ruby_plugin')}",
                *REPOSITORY_ROOT.glob("proto/fpd/v1/*.proto"))
    output = run_program("ruby", "-I", tmp_path, EXAMPLE_DIRECTORY / "ruby" / "plant.rb",
                         FPD_SERVER=private_server.address)
    assert parse_number("level #", output) == 2
    assert private_server.connect().environments.steps("tank") == 100
