"""The lint's check of the direction of includes, on small source trees."""

import subprocess
import sys

import pytest

from support.paths import REPOSITORY_ROOT


@pytest.mark.parametrize("directory, header, is_allowed", [
    ("server/control/planning/linear", '"server/control/math/types.h"', True),
    ("server/control/math", '"server/control/model/dynamics.h"', False),
    ("server/control/strategy/lazy", '"server/control/strategy/exact/exact.h"', False),
    ("server/control/loop", '"fpd/v1/step.pb.h"', False),
    ("server/control/loop", "<thread>", False),
    ("server/service/spec", '"fpd/v1/step.pb.h"', True),
    ("server/service/spec", '"../session/session.h"', False),
    ("storage/engine", '"storage/store.h"', False),
    ("client/cpp", '"server/control/math/types.h"', False)])
def test_include_direction(tmp_path, directory, header, is_allowed):
    (tmp_path / directory).mkdir(parents=True)
    (tmp_path / directory / "source.cc").write_text(f"#include {header}\n")
    result = subprocess.run([sys.executable, REPOSITORY_ROOT / "cmake/check_includes.py", tmp_path],
                            capture_output=True, text=True)
    violation = f"{directory}/source.cc:1: {directory} may not include {header[1:-1]}\n"
    assert (result.returncode, result.stderr) == ((0, "") if is_allowed else (1, violation))
