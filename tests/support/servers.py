"""Private servers, their credentials, and the `fpd` command directed at them."""

import contextlib
import os
import signal
import subprocess
import sys

import fpd
from support.paths import PROGRAM_DIRECTORY
from support.polling import TIMEOUT_SECONDS


class CliRunner:
    """Runs the `fpd` command against one server. `env` adds variables, such as FPD_TOKEN."""

    def __init__(self, server):
        self.server = server

    def __call__(self, *arguments, input="", check=True, env=None, timeout=120, **options):
        """Returns the CompletedProcess. With `check`, the exit status must be 0."""
        result = subprocess.run(**self._make_popen_arguments(arguments, env), input=input,
                                capture_output=True, timeout=timeout, **options)
        assert not check or result.returncode == 0, result.stderr
        return result

    def start(self, *arguments, env=None, **options):
        """Returns a Popen with line-buffered pipes, as `fpd run` needs."""
        return subprocess.Popen(**self._make_popen_arguments(arguments, env), bufsize=1,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, **options)

    def _make_popen_arguments(self, arguments, env):
        return {"args": [PROGRAM_DIRECTORY / "fpd", *map(str, arguments)], "text": True,
                "env": {**os.environ, "FPD_SERVER": self.server.address, **(env or {})}}


class Server(fpd.Server):
    """An fpd.Server (address, dashboard, data, log, process, kill, stop, start) with clients."""

    def __init__(self, *flags, data=None):
        self._clients = contextlib.ExitStack()
        self.cli = CliRunner(self)
        super().__init__(*flags, data=data)

    def connect(self, **credentials):
        """Returns a client that is closed with the server."""
        return self._clients.enter_context(fpd.connect(self.address, **credentials))

    def suspend(self):
        """Stops the process with its connections open, until resume()."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        try:
            self._clients.close()
        finally:
            print(self.log, end="", file=sys.stderr)  # pytest shows it if the test has failed.
            super().close()


def run_server_command(*arguments, **options):
    """Runs fpd-server with arguments under which it is expected to exit."""
    return subprocess.run([PROGRAM_DIRECTORY / "fpd-server", *arguments], capture_output=True,
                          text=True, timeout=TIMEOUT_SECONDS, **options)


class Secrets:
    """A TLS certificate and a token file, created by `fpd-server init`."""

    def __init__(self, directory):
        self.directory = directory
        self.ca = directory / "tls.crt"
        self.flags = ("--secrets", directory)
        self.admin_token = run_server_command("init", directory, check=True).stdout.strip()

    def add_token(self, name, role, environments="*"):
        return run_server_command("tokens", "add", name, *self.flags, "--role", role,
                                  "--environment", environments, check=True).stdout.strip()

    def revoke_token(self, name):
        run_server_command("tokens", "revoke", name, *self.flags, check=True)
