"""`client.history`: import, export, system identification and backups."""

import itertools
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from fpd import log
from fpd.catalog import Environments, normalize_sources
from fpd.channel import Channel, File
from fpd.errors import InvalidArgument
from fpd.v1 import history_pb2, identify_pb2, records

_RESTORE_CHUNK_BYTES = 1 << 20


class History:
    """A source is a session or an import. Ranges are inclusive, and None means unbounded."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def add(self, environment: str, states: Any, actions: ArrayLike | None = None, *,
            disturbances: ArrayLike | None = None, episodes: ArrayLike | None = None,
            times: ArrayLike | None = None, steps: ArrayLike | None = None,
            excluded: ArrayLike | None = None, columns: Mapping[str, Any] | None = None,
            name: str = "", preview: bool = False,
            resample: bool = False) -> records.ImportResponse:
        """Imports a log atomically. A row holds a state and the action applied after it.

        Pass arrays, or omit `actions` and pass a table as `states`: a pandas DataFrame, a dict of
        columns or a `Log`. Its headers are matched to the signal names and, case-insensitively, to
        "episode", "step", "time" and "excluded". `columns` maps any of these to another header.
        """
        environment_record = Environments(self._channel).get(environment)
        if actions is not None:
            fields = {"states": states, "actions": actions}
        elif isinstance(states, log.Log) or hasattr(states, "keys"):
            table = states.columns() if isinstance(states, log.Log) else states
            fields = log.extract_fields(environment_record, table, columns or {})
        else:
            raise InvalidArgument(
                "without actions, states must be a table with named columns, not a "
                f"{type(states).__name__}; for a file, use pandas or `fpd import`")
        optional_fields = {"disturbances": disturbances, "episodes": episodes, "times": times,
                           "steps": steps, "excluded": excluded}
        fields |= {field: value for field, value in optional_fields.items() if value is not None}
        row_requests = (history_pb2.ImportRequest(rows=rows)
                        for rows in log.build_row_messages(environment_record, fields))
        first_request = history_pb2.ImportRequest(environment=environment, name=name,
                                                  preview=preview, resample=resample)
        other_requests = itertools.chain(row_requests, [history_pb2.ImportRequest(last=True)])
        return records.ImportResponse(self._channel.stream_requests(
            first_request, other_requests, history_pb2.ImportResponse))

    def export(self, environment: str, sources: str | Sequence[str] = (), *,
               from_step: int | None = None, to_step: int | None = None,
               from_time: float | None = None, to_time: float | None = None) -> log.Log:
        request = history_pb2.ExportRequest(
            environment=environment, selection=history_pb2.Selection(
                sources=normalize_sources(sources), from_step=from_step, to_step=to_step,
                from_time=from_time, to_time=to_time))
        return log.build_log(Environments(self._channel).get(environment),
                             self._channel.stream_responses(request, history_pb2.ExportResponse))

    def sources(self, environment: str) -> list[records.Source]:
        pages = self._channel.fetch_pages(history_pb2.ListSourcesRequest(environment=environment),
                                          history_pb2.ListSourcesResponse)
        return [records.Source(item) for page in pages for item in page.sources]

    def delete(self, environment: str, source: str) -> None:
        self._channel.call(history_pb2.DeleteSourceRequest(environment=environment, source=source),
                           history_pb2.DeleteSourceResponse)

    def exclude(self, environment: str, sources: str | Sequence[str], *,
                from_step: int | None = None, to_step: int | None = None,
                from_time: float | None = None, to_time: float | None = None,
                include: bool = False) -> int:
        """Excludes steps from learning, or with `include` reverts that. Returns the step count."""
        request = history_pb2.ExcludeRequest(
            environment=environment, include=include, selection=history_pb2.Selection(
                sources=normalize_sources(sources), from_step=from_step, to_step=to_step,
                from_time=from_time, to_time=to_time))
        return self._channel.call(request, history_pb2.ExcludeResponse).steps

    def prune(self, environment: str, before: float) -> int:
        """Deletes the steps stored before the Unix time `before`. Returns the step count."""
        request = history_pb2.PruneRequest(environment=environment, before=before)
        return self._channel.call(request, history_pb2.PruneResponse).steps

    def identify(self, environment: str, sources: str | Sequence[str] = (), *,
                 lags: int | None = None) -> records.IdentifyResponse:
        request = identify_pb2.IdentifyRequest(environment=environment,
                                               sources=normalize_sources(sources), lags=lags)
        return records.IdentifyResponse(self._channel.call(request, identify_pb2.IdentifyResponse))

    def backup(self, path: File, environment: str = "") -> None:
        """Saves the database, or only `environment`. Replaces the file at `path` atomically."""
        request = history_pb2.BackupRequest(environment=environment)
        with tempfile.TemporaryDirectory(dir=Path(path).parent) as temporary_directory:
            temporary_path = Path(temporary_directory, "backup")
            temporary_path.touch(0o600)
            with temporary_path.open("wb") as file:
                for response in self._channel.stream_responses(request, history_pb2.BackupResponse):
                    file.write(response.part)
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary_path, path)

    def restore(self, path: File, environment: str = "") -> list[str]:
        """Restores all environments of a backup, or only `environment`. Returns their names."""
        with open(path, "rb") as file:
            chunks = iter(lambda: file.read(_RESTORE_CHUNK_BYTES), b"")
            return list(self._channel.stream_requests(
                history_pb2.RestoreRequest(environment=environment),
                (history_pb2.RestoreRequest(part=chunk) for chunk in chunks),
                history_pb2.RestoreResponse).environments)
