"""A private fpd-server subprocess, for a notebook or a test."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from fpd.channel import File
from fpd.errors import NotFound, Unavailable

# Blocks until EOF on its standard input, which occurs however this process exits. It then stops the
# server with PID $0, and removes the temporary directory $1 if there is one.
_WATCHDOG_SCRIPT = 'read -r _; kill "$0"; [ -z "$1" ] || rm -rf -- "$1"'


class Server:
    """Runs fpd-server on a free loopback port. Without `data`, `close` deletes its history.

    `address` stays the same across restarts. If `flags` has `--http`, `dashboard` is the URL of the
    dashboard.
    """

    def __init__(self, *flags: File, data: File | None = None) -> None:
        self.address = "127.0.0.1:0"
        self.dashboard: str | None = None
        self.process: subprocess.Popen[str] | None = None
        self._program = _find_program()
        self._temporary_directory = "" if data else tempfile.mkdtemp(prefix="fpd-")
        self.data = Path(data or self._temporary_directory)
        self._log_file = tempfile.TemporaryFile("ab+")
        try:
            self.start(*flags)
        except BaseException:
            self.close()
            raise

    @property
    def log(self) -> str:
        """The server's complete log output."""
        self._log_file.seek(0)
        text: bytes = self._log_file.read()
        return text.decode(errors="replace")

    def start(self, *flags: File) -> None:
        """Starts the server and waits until it listens. A running server is stopped first."""
        self.stop()
        log_offset = len(self.log)
        # FPD_* variables configure the user's own server, so this one must not inherit them.
        variables = {name: value for name, value in os.environ.items() if name[:4] != "FPD_"}
        # With start_new_session, neither process receives the SIGINT that interrupts a notebook.
        self.process = subprocess.Popen(
            [self._program, "--data", self.data, "--listen", self.address, *flags], text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=self._log_file,
            env=variables, start_new_session=True)
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG_SCRIPT, str(self.process.pid), self._temporary_directory],
            stdin=subprocess.PIPE, start_new_session=True)
        for line in self.process.stdout or ():
            if line.startswith("dashboard on "):
                self.dashboard = line.split()[-1]
            elif line.startswith("listening on "):
                self.address = line.split()[-1]
                return
        self.process.wait()
        self.stop()
        raise Unavailable(f"fpd-server did not start: {self.log[log_offset:].strip()}")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int | None:
        """Sends the signal `how` and waits. Returns the exit status, or None if not running."""
        process, self.process = self.process, None
        if process is None:
            return None
        with self._watchdog, process:
            self._watchdog.kill()
            process.send_signal(how)
            process.send_signal(signal.SIGCONT)  # A suspended process must resume to handle it.
            return process.wait()

    def kill(self) -> None:
        """Stops the server with SIGKILL, which simulates a crash."""
        self.stop(signal.SIGKILL)

    def close(self) -> None:
        self.stop()
        self._log_file.close()
        if self._temporary_directory:
            shutil.rmtree(self._temporary_directory, ignore_errors=True)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *exc_info: Any) -> None:
        self.close()


def _find_program() -> str:
    """Searches FPD_BIN if it is set, and otherwise this checkout's build/bin and the PATH."""
    root = Path(__file__).resolve().parent.parent.parent.parent
    build_paths = [str(root / "build" / "bin")] if (root / "proto" / "fpd").is_dir() else []
    search_path = os.environ.get("FPD_BIN") or os.pathsep.join(build_paths + os.get_exec_path())
    if program := shutil.which("fpd-server", path=search_path):
        return program
    raise NotFound(f"fpd-server was not found in {search_path}: install it, or set FPD_BIN to its "
                   "directory")
