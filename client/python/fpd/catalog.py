"""The server's named resources: `client.environments`, `client.ideals` and `client.sessions`."""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, List

from fpd import errors, spec
from fpd.channel import Channel
from fpd.v1 import environment_pb2, ideal_pb2, records, session_pb2

_WATCH_RETRY_INTERVAL_SECONDS = 0.1


class Environments:
    """Reads and deletes environments. `Client.apply` creates and updates them."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def get(self, name: str) -> records.Environment:
        return records.Environment(self._fetch_environment(name).environment)

    def steps(self, name: str) -> int:
        """Returns the number of steps in the environment's history."""
        return self._fetch_environment(name).steps

    def list(self) -> List[records.Environment]:
        """Returns all environments, without their models."""
        pages = self._channel.fetch_pages(environment_pb2.ListEnvironmentsRequest(),
                                          environment_pb2.ListEnvironmentsResponse)
        return [records.Environment(item) for page in pages for item in page.environments]

    def delete(self, name: str, *, force: bool = False) -> None:
        """`force` is required if the environment has history or sessions, and deletes them too."""
        self._channel.call(environment_pb2.DeleteEnvironmentRequest(environment=name, force=force),
                           environment_pb2.DeleteEnvironmentResponse)

    def _fetch_environment(self, name: str) -> environment_pb2.GetEnvironmentResponse:
        return self._channel.call(environment_pb2.GetEnvironmentRequest(environment=name),
                                  environment_pb2.GetEnvironmentResponse)


class Ideals:
    """The versioned ideals of each environment. Version 0 means the latest."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def publish(self, environment: str, ideal: Mapping[str, Any] | records.Ideal, *,
                if_latest: int | None = None) -> records.Ideal:
        """Publishes a new version of `ideal`.

        `ideal` is a spec's `ideal` section, or a result of `get` from any environment or server.
        If `if_latest` is given, raises Aborted unless it equals the latest version; 0 requires that
        no version exists.
        """
        message = ideal.message if isinstance(ideal, records.Ideal) else spec.read_spec(
            self._channel, {"environment": {"name": environment}, "ideal": ideal}, {}).ideal
        request = ideal_pb2.PublishIdealRequest(environment=environment, ideal=message,
                                                if_latest=if_latest)
        return records.Ideal(self._channel.call(request, ideal_pb2.PublishIdealResponse).ideal)

    def get(self, environment: str, name: str, version: int = 0) -> records.Ideal:
        request = ideal_pb2.GetIdealRequest(environment=environment,
                                            ideal=_make_ideal_ref((name, version)))
        return records.Ideal(self._channel.call(request, ideal_pb2.GetIdealResponse).ideal)

    def list(self, environment: str, name: str = "") -> List[records.Ideal]:
        """Returns the latest version of each ideal, or all versions of the ideal `name`.

        The results omit `state` and `action`.
        """
        request = ideal_pb2.ListIdealsRequest(environment=environment, name=name)
        pages = self._channel.fetch_pages(request, ideal_pb2.ListIdealsResponse)
        return [records.Ideal(item) for page in pages for item in page.ideals]

    def delete(self, environment: str, name: str) -> None:
        self._channel.call(ideal_pb2.DeleteIdealRequest(environment=environment, name=name),
                           ideal_pb2.DeleteIdealResponse)

    def watch(self, environment: str, name: str, *,
              after_version: int | None = None) -> Iterator[records.Ideal]:
        """Yields the latest version, or all after `after_version`, and then each new version.

        Reconnects if the server restarts.
        """
        while True:
            request = ideal_pb2.WatchIdealRequest(environment=environment, name=name,
                                                  after_version=after_version)
            with contextlib.suppress(errors.Unavailable):
                for response in self._channel.stream_responses(request,
                                                               ideal_pb2.WatchIdealResponse):
                    after_version = response.ideal.version
                    yield records.Ideal(response.ideal)
            time.sleep(_WATCH_RETRY_INTERVAL_SECONDS)

    def merge(self, environment: str, name: str, ideals: Sequence[str | tuple[str, int]], *,
              weights: Sequence[float] | None = None, description: str = "") -> records.Ideal:
        """Publishes the weighted pool of `ideals`, each a name or a (name, version) pair."""
        request = ideal_pb2.MergeIdealsRequest(environment=environment, name=name, weights=weights,
                                               ideals=map(_make_ideal_ref, ideals),
                                               description=description)
        return records.Ideal(self._channel.call(request, ideal_pb2.MergeIdealsResponse).ideal)

    def learn(self, environment: str, name: str, *, sources: str | Sequence[str] = (),
              description: str = "") -> records.Ideal:
        """Publishes an ideal fitted to the closed-loop data of `sources`, by default all."""
        request = ideal_pb2.LearnIdealRequest(environment=environment, name=name,
                                              sources=normalize_sources(sources),
                                              description=description)
        return records.Ideal(self._channel.call(request, ideal_pb2.LearnIdealResponse).ideal)


class Sessions:
    """Manages the sessions of any client by name. `Client.session` opens one for stepping."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def get(self, environment: str, name: str) -> records.GetSessionResponse:
        """Returns the `session`, its `latest` decision and the `trace` of its rule."""
        request = session_pb2.GetSessionRequest(environment=environment, session=name)
        return records.GetSessionResponse(
            self._channel.call(request, session_pb2.GetSessionResponse))

    def list(self, environment: str) -> List[records.Session]:
        pages = self._channel.fetch_pages(session_pb2.ListSessionsRequest(environment=environment),
                                          session_pb2.ListSessionsResponse)
        return [records.Session(item) for page in pages for item in page.sessions]

    def switch_ideal(self, environment: str, name: str, ideal: str,
                     version: int = 0) -> records.Session:
        request = session_pb2.SwitchIdealRequest(environment=environment, session=name,
                                                 ideal=_make_ideal_ref((ideal, version)))
        return records.Session(self._channel.call(request, session_pb2.SwitchIdealResponse).session)

    def close(self, environment: str, name: str) -> None:
        self._channel.call(session_pb2.CloseSessionRequest(environment=environment, session=name),
                           session_pb2.CloseSessionResponse)


def normalize_sources(sources: str | Sequence[str]) -> Sequence[str]:
    return [sources] if isinstance(sources, str) else sources


def _make_ideal_ref(ideal: str | tuple[str, int]) -> ideal_pb2.IdealRef:
    name, version = (ideal, 0) if isinstance(ideal, str) else ideal
    return ideal_pb2.IdealRef(name=name, version=version)
