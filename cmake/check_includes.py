"""Checks that C++ includes follow the layering, and exits with 1 if any does not."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

# Each directory may include its own headers, and those of these directories and their dependencies.
DEPENDENCIES: dict[str, list[str]] = {
    "proto/support": [],
    "proto/text": ["proto/support"],

    "server/control/math": ["proto/support"],
    "server/control/model": ["server/control/math"],
    "server/control/problem": ["server/control/model"],
    "server/control/estimation": ["server/control/problem"],
    "server/control/identification": ["server/control/problem"],
    "server/control/identification/arx": ["server/control/problem"],
    "server/control/identification/local": ["server/control/problem"],
    "server/control/planning": ["server/control/problem"],
    "server/control/planning/linear": ["server/control/planning"],
    "server/control/planning/nonlinear": ["server/control/planning/linear"],
    "server/control/strategy": ["server/control/problem"],
    "server/control/strategy/exact": ["server/control/strategy", "server/control/planning/linear"],
    "server/control/strategy/approximate": [
        "server/control/strategy", "server/control/planning/linear"],
    "server/control/strategy/adaptive": [
        "server/control/strategy", "server/control/identification/arx",
        "server/control/planning/linear"],
    "server/control/strategy/replay": [
        "server/control/strategy", "server/control/identification/local"],
    "server/control/strategy/lazy": [
        "server/control/strategy", "server/control/identification/local",
        "server/control/planning/nonlinear"],
    "server/control/loop": [
        "server/control/strategy", "server/control/estimation", "server/control/planning/linear"],

    "storage/sqlite": ["proto/support"],
    "storage/format": ["proto/support"],
    "storage/engine": ["storage/sqlite", "storage/format"],
    "storage": ["storage/engine"],

    "server/common/auth": ["server/common/runtime"],
    "server/common/runtime": ["proto/text"],
    "server/service/spec": ["server/control/problem", "proto/text"],
    "server/service/history": [
        "server/service/spec", "server/common/runtime", "server/control/identification/arx",
        "storage"],
    "server/service/catalog": [
        "server/service/history", "server/common/auth", "server/control/identification"],
    "server/service/evaluation": ["server/service/catalog"],
    "server/service/factory": [
        "server/service/catalog", "server/control/loop", "server/control/strategy/exact",
        "server/control/strategy/approximate", "server/control/strategy/adaptive",
        "server/control/strategy/replay", "server/control/strategy/lazy"],
    "server/service/session": ["server/service/factory", "server/service/evaluation"],
    "server/transport/grpc": ["server/service/session"],
    "server/transport/http": [
        "server/service/session", "client/web/charts", "client/web/dashboard"],
    "server/app": ["server/transport/grpc", "server/transport/http"],

    "client/web/charts": [],
    "client/web/dashboard": [],
    "client/cpp": ["proto/support"],
    "client/cpp/include/fpd": [],
    "client/examples/cpp": [],
    "client/csv": ["proto/text"],
    "client/report": ["client/web/charts", "proto/text"],
    "client/simulation": ["client/cpp", "server/service/spec"],
    "client/cli": ["client/csv", "client/report", "client/simulation"],
    "client/demo": ["client/cli"],
}

# Library and generated headers that the sources under a directory must not include.
FORBIDDEN_HEADERS = {
    "server/control": r"fpd/|google/|grpc|sqlite3|thread$|mutex$|absl/synchronization/",
    "server/service": r"grpc|sqlite3|microhttpd",
    "storage": r"grpc",
}

SOURCE_ROOTS = ("client", "proto", "server", "storage")
INCLUDE_PATTERN = re.compile(r'#\s*include\s*["<]([^">]+)[">]')


@cache
def get_visible_directories(directory: str) -> frozenset[str]:
    """A cycle in DEPENDENCIES raises RecursionError."""
    return frozenset([directory]).union(*map(get_visible_directories, DEPENDENCIES[directory]))


def is_include_allowed(directory: str, header: str) -> bool:
    if PurePosixPath(header).parts[0] in SOURCE_ROOTS:
        return str(PurePosixPath(header).parent) in get_visible_directories(directory)
    return ".." not in header and not any(
        PurePosixPath(directory).is_relative_to(root) and re.match(pattern, header)
        for root, pattern in FORBIDDEN_HEADERS.items())


def find_violations(root: Path) -> Iterator[str]:
    for path in sorted(path for name in SOURCE_ROOTS for path in (root / name).rglob("*")):
        if path.suffix not in (".cc", ".h"):
            continue
        source = path.relative_to(root)
        directory = str(source.parent)
        if directory not in DEPENDENCIES:
            yield f"{source}: add {directory} to DEPENDENCIES in cmake/check_includes.py"
            continue
        for line_number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            match = INCLUDE_PATTERN.match(line)
            if match and not is_include_allowed(directory, match[1]):
                yield f"{source}:{line_number}: {directory} may not include {match[1]}"


if __name__ == "__main__":
    tree = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    sys.exit("\n".join(find_violations(tree)) or None)
