"""The --slow option, and fixtures for a real server, the Python client and the `fpd` command."""

import contextlib
import itertools
import os
import re

import pytest

pytest.register_assert_rewrite("support")

from support.paths import PROGRAM_DIRECTORY, REPOSITORY_ROOT, SHARED_DIRECTORY  # noqa: E402

# No test may reach the developer's own server. Child processes use this checkout's package and
# programs. gRPC and NumPy read their variables on import, so these are set first.
for variable in ("FPD_SERVER", "FPD_TOKEN", "FPD_CA", "FPD_CERT", "FPD_KEY"):
    os.environ.pop(variable, None)
os.environ.update(FPD_BIN=str(PROGRAM_DIRECTORY),
                  PYTHONPATH=str(REPOSITORY_ROOT / "client" / "python"))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # No child process uses gRPC before exec.

import fpd  # noqa: E402
from support.servers import Server  # noqa: E402

_name_suffixes = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        slow_items = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow_items)
        items[:] = [item for item in items if item not in slow_items]


@pytest.fixture(scope="session")
def server():
    """The server that tests share, with its HTTP port. Each test uses only its own `name` in it."""
    with Server("--http", "127.0.0.1:0") as server:
        yield server
        assert server.process.poll() is None, f"the shared server has exited:\n{server.log}"


@pytest.fixture
def client(server):
    with fpd.connect(server.address) as client:
        yield client


@pytest.fixture
def cli(server):
    return server.cli


@pytest.fixture
def name(request):
    """An environment name that is unique to the test."""
    return f"{re.sub('[^A-Za-z0-9]+', '_', request.node.name)[5:45]}-{next(_name_suffixes)}"


@pytest.fixture
def start_server():
    """start_server(*flags, data=None) returns a private server, which stops with the test."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags, data=None: servers.enter_context(Server(*flags, data=data))


@pytest.fixture
def private_server(start_server):
    """A server that the test may kill() or stop(), and start(*flags) on the same port and data."""
    return start_server()


@pytest.fixture(scope="session")
def shared_directory():
    """Skips the test if the public logs and reference cases are absent."""
    if not SHARED_DIRECTORY.is_dir():
        pytest.skip(f"{SHARED_DIRECTORY} does not exist")
    return SHARED_DIRECTORY
