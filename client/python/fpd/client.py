"""Entry points: `connect` connects to a server, and `local` starts a private one."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any

from fpd.catalog import Environments, Ideals, Sessions
from fpd.channel import Channel, File
from fpd.errors import InvalidArgument
from fpd.history import History
from fpd.server import Server
from fpd.session import Batch, Session, log_notices
from fpd.spec import Spec, read_spec
from fpd.v1 import records, spec_pb2


class Client:
    """A thread-safe connection to a server.

    A `spec` is a path or a dict. Keyword `options`, such as `strategy="lazy"` or `seed=1`, override
    the entries under the spec's `session` key.
    """

    def __init__(self, channel: Channel, server: Server | None = None) -> None:
        self.address = channel.address
        self.server = server  # Set only by `local`.
        self.environments = Environments(channel)
        self.ideals = Ideals(channel)
        self.sessions = Sessions(channel)
        self.history = History(channel)
        self._channel = channel
        self._batches: set[Batch] = set()

    def read_spec(self, spec: Spec, **options: Any) -> records.Spec:
        """Parses `spec` and stores nothing. The result is a spec; its `to_dict()` is editable."""
        return records.Spec(read_spec(self._channel, spec, options))

    def apply(self, spec: Spec) -> records.ApplyResponse:
        """Creates or updates the spec's environment and ideal."""
        request = spec_pb2.ApplyRequest(spec=read_spec(self._channel, spec, {}))
        return records.ApplyResponse(self._channel.call(request, spec_pb2.ApplyResponse))

    def design(self, spec: Spec, **options: Any) -> records.DesignResponse:
        """Applies the spec, and returns the initial decision rule of its session."""
        request = spec_pb2.DesignRequest(spec=read_spec(self._channel, spec, options))
        design = records.DesignResponse(self._channel.call(request, spec_pb2.DesignResponse))
        log_notices(design.notices)
        return design

    def session(self, spec: Spec, name: str = "", *, deadline: float | None = None,
                coast: float = 10.0, **options: Any) -> Session:
        """Applies the spec, and opens a session or takes over the existing session `name`.

        `deadline` is the time in seconds that a step waits for the server; None means no limit.
        When it expires, the client computes a decision with status "local": it applies the last
        decision rule for the first `coast` seconds of the outage, and then the safe action.
        """
        return self.batch(spec, [name], deadline=deadline, coast=coast, **options).sessions[0]

    def batch(self, spec: Spec | list[Spec], names: int | Sequence[str] | None = None, *,
              deadline: float | None = None, coast: float = 10.0, **options: Any) -> Batch:
        """Opens sessions that are stepped together.

        `spec` is shared by all sessions, or is a list with one spec per session. `names` is a list
        of session names or a session count, and defaults to the number of specs.
        """
        specs = [read_spec(self._channel, item, options)
                 for item in (spec if isinstance(spec, list) else [spec])]
        names = len(specs) if names is None else names
        names = names if isinstance(names, Sequence) else [""] * names
        if isinstance(names, str):
            raise InvalidArgument(f"names: must be a number or a list, not the string {names!r}")
        if len(specs) not in (1, len(names)):
            raise InvalidArgument(f"names: gives {len(names)} sessions for {len(specs)} specs")
        requests = [spec_pb2.OpenSessionRequest(spec=specs[i % len(specs)], session=name)
                    for i, name in enumerate(names)]
        batch = Batch(self._channel, requests, deadline, coast, self._batches.discard)
        self._batches.add(batch)
        return batch

    def healthy(self) -> bool:
        """Returns whether the server responds and can write to its database."""
        return self._channel.check_health()

    def close(self) -> None:
        """Exits each session as its `with` block would, and stops a server started by `local`."""
        with contextlib.ExitStack() as exit_stack:
            if self.server:
                exit_stack.push(self.server)
            exit_stack.callback(self._channel.close)
            for batch in list(self._batches):
                exit_stack.push(batch)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exc_info: Any) -> None:
        self.close()


def connect(server: str | None = None, *, token: str | None = None, ca: File | None = None,
            cert: File | None = None, key: File | None = None) -> Client:
    """Returns a client of `server`, which is HOST:PORT.

    The arguments default to the environment variables FPD_SERVER, FPD_TOKEN, FPD_CA, FPD_CERT and
    FPD_KEY. `ca` enables TLS, and `cert` with `key` enables mutual TLS. All three are PEM files.
    """
    def get_setting(argument: File | None, variable: str) -> str:
        return os.environ.get(variable, "") if argument is None else os.fspath(argument)

    return Client(Channel(get_setting(server, "FPD_SERVER") or "127.0.0.1:50051",
                          get_setting(token, "FPD_TOKEN"), get_setting(ca, "FPD_CA"),
                          get_setting(cert, "FPD_CERT"), get_setting(key, "FPD_KEY")))


def local(*flags: File, data: File | None = None) -> Client:
    """Starts a private server, which stops with the client or with this process.

    Its history persists only if `data` names a directory. `flags` are passed to fpd-server.
    """
    server = Server(*flags, data=data)
    return Client(Channel(server.address), server)
