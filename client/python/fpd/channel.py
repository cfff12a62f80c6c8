"""The gRPC channel: credentials, metadata, and RPCs selected by the type of their request."""

import ipaddress
import os
import re
import time
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import grpc
from google.protobuf.message import Message

from fpd import errors, stream
from fpd.v1 import service_pb2

File: TypeAlias = str | PathLike[str]
Response = TypeVar("Response", bound=Message)

# The time that an RPC waits for a server to accept connections. Steps have their own deadline.
CONNECT_TIMEOUT_SECONDS = 3.0
_HEALTH_RETRY_INTERVAL_SECONDS = 0.02
_MAX_METADATA_VALUE_LENGTH = 256

# By the name of the request type.
_METHOD_PATHS = {method.input_type.name: f"/{service.full_name}/{method.name}"
                 for service in service_pb2.DESCRIPTOR.services_by_name.values()
                 for method in service.methods}
_SERVING_RESPONSE = b"\x08\x01"  # A serialized grpc.health.v1.HealthCheckResponse.
_CHANNEL_OPTIONS = {
    "grpc.keepalive_time_ms": 10_000,
    # Between steps no thread is inside gRPC, which then polls for ping replies only every 5 s.
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 800,  # At most 1 s with gRPC's 20% jitter.
    "grpc.min_reconnect_backoff_ms": 5_000,  # gRPC uses it as the timeout of one attempt.
    "grpc.dns_min_time_between_resolutions_ms": 1_000,
    "grpc.enable_retries": 0,  # StepSender decides what is safe to retransmit.
    "grpc.use_local_subchannel_pool": 1,  # Do not share backoff state with other clients.
    "grpc.max_receive_message_length": -1,  # A batch's response is far larger than its request.
}


class Channel:
    """A connection to one server. It is thread-safe, and raises `errors.Error` on failure."""

    def __init__(self, address: str, token: str | None = None, ca: File | None = None,
                 cert: File | None = None, key: File | None = None) -> None:
        if address.startswith(("http://", "https://")):
            raise errors.InvalidArgument(f"server: must be HOST:PORT, not the URL {address}")
        if token and not _is_valid_metadata(token):
            raise errors.InvalidArgument(
                "the token has a space, a line break or a non-ASCII character")
        if bool(cert) != bool(key):
            raise errors.InvalidArgument("mutual TLS needs both FPD_CERT and FPD_KEY")
        self._is_plaintext = not (ca or cert)
        allow_insecure = os.environ.get("FPD_INSECURE", "").lower() in ("1", "true")
        if token and self._is_plaintext and not (_is_loopback(address) or allow_insecure):
            raise errors.InvalidArgument(f"the token would go to {address} unencrypted; "
                                         "set FPD_CA to use TLS, or FPD_INSECURE=1 to allow that")
        self.address = address
        self._auth_metadata = [("authorization", f"Bearer {token}")] if token else []
        options = list(_CHANNEL_OPTIONS.items())
        if _is_loopback(address):
            options.append(("grpc.enable_http_proxy", 0))
        if ca or cert:
            credentials = grpc.ssl_channel_credentials(*map(_read_pem, (ca, key, cert)))
            self._grpc_channel = grpc.secure_channel(address, credentials, options)
        else:
            self._grpc_channel = grpc.insecure_channel(address, options)

    def close(self) -> None:
        self._grpc_channel.close()

    def check_health(self, environment: str = "") -> bool:
        """Waits up to CONNECT_TIMEOUT_SECONDS for a connection, and returns the server's health.

        A health check is idempotent, so it precedes every other RPC to detect a stale connection.
        """
        method = self._grpc_channel.unary_unary("/grpc.health.v1.Health/Check")
        deadline = time.monotonic() + CONNECT_TIMEOUT_SECONDS
        while (remaining_seconds := deadline - time.monotonic()) > 0:
            try:
                response = method(b"", timeout=remaining_seconds, wait_for_ready=True,
                                  metadata=self._build_metadata(environment))
                return bool(response == _SERVING_RESPONSE)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE:
                    break
                time.sleep(_HEALTH_RETRY_INTERVAL_SECONDS)
        return False

    def call(self, request: Message, response_type: type[Response]) -> Response:
        """Makes a unary RPC."""
        environment = _get_environment_name(request)
        self.check_health(environment)
        method = self._grpc_channel.unary_unary(_METHOD_PATHS[request.DESCRIPTOR.name])
        try:
            return _parse_response(response_type, method(
                request.SerializeToString(), metadata=self._build_metadata(environment)))
        except grpc.RpcError as error:
            raise self._convert_error(error) from None

    def fetch_pages(self, request: Any, response_type: type[Response]) -> Iterator[Response]:
        while True:
            page: Any = self.call(request, response_type)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def stream_responses(self, request: Message,
                         response_type: type[Response]) -> Iterator[Response]:
        """Makes a server-streaming RPC. Closing or discarding the iterator cancels it."""
        environment = _get_environment_name(request)
        self.check_health(environment)
        method = self._grpc_channel.unary_stream(_METHOD_PATHS[request.DESCRIPTOR.name])
        call = method(request.SerializeToString(), metadata=self._build_metadata(environment))
        try:
            yield from map(response_type.FromString, call)
        except grpc.RpcError as error:
            raise self._convert_error(error) from None
        finally:
            call.cancel()

    def stream_requests(self, first_request: Message, other_requests: Iterable[Message],
                        response_type: type[Response]) -> Response:
        """Makes a client-streaming RPC. `first_request` names the environment."""
        def serialize_requests() -> Iterator[bytes]:
            yield first_request.SerializeToString()
            yield from (request.SerializeToString() for request in other_requests)

        environment = _get_environment_name(first_request)
        self.check_health(environment)
        method = self._grpc_channel.stream_unary(_METHOD_PATHS[first_request.DESCRIPTOR.name])
        try:
            return _parse_response(response_type, method(
                serialize_requests(), metadata=self._build_metadata(environment)))
        except grpc.RpcError as error:
            raise self._convert_error(error) from None

    def open_step_stream(self, environment: str) -> stream.Stream:
        return stream.open_stream(self._grpc_channel, _METHOD_PATHS["StepRequest"],
                                  self._build_metadata(environment))

    def _convert_error(self, error: Any) -> errors.Error:
        message = error.details()
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            message = f"the fpd server at {self.address} is unavailable: {message}"
            # A TLS port accepts a plaintext connection and then drops it.
            if self._is_plaintext and "refused" not in message:
                message += "; if it uses TLS, set FPD_CA"
        return errors.make_error(error.code().name, message)

    def _build_metadata(self, environment: str) -> stream.Metadata:
        # An invalid name is omitted here. The server rejects it in the request, with a clear error.
        if len(environment) <= _MAX_METADATA_VALUE_LENGTH and _is_valid_metadata(environment):
            return [*self._auth_metadata, ("fpd-environment", environment)]
        return self._auth_metadata


def _parse_response(response_type: type[Response], data: bytes) -> Response:
    message: Response = response_type.FromString(data)
    return message


def _get_environment_name(request: Any) -> str:
    if hasattr(request, "spec"):
        return str(request.spec.environment.name)
    return getattr(request, "environment", "")


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_valid_metadata(text: str) -> bool:
    return re.fullmatch("[!-~]+", text) is not None


def _read_pem(path: File | None) -> bytes | None:
    if not path:
        return None
    contents = Path(path).read_bytes()
    if b"-----BEGIN " not in contents:
        raise errors.InvalidArgument(f"{path}: is not a PEM file")
    return contents
