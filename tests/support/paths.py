"""Locations of the checkout, the programs under test and optional data."""

import os
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
PROGRAM_DIRECTORY = Path(os.environ.get("FPD_BIN") or REPOSITORY_ROOT / "build" / "bin").resolve()
BUILD_DIRECTORY = PROGRAM_DIRECTORY.parent
EXAMPLE_DIRECTORY = REPOSITORY_ROOT / "client" / "examples"
SHARED_DIRECTORY = REPOSITORY_ROOT.parent / "shared"  # Public logs and reference cases, if any.
