"""The bidirectional step stream, on serialized messages. Failures raise `errors.Error`."""

from queue import SimpleQueue
from typing import Any, Protocol

import grpc

from fpd import errors

try:
    from grpc._cython import cygrpc
except ImportError:
    cygrpc = None

Metadata = list[tuple[str, str]]


class Stream(Protocol):
    def exchange_message(self, request: bytes | None) -> bytes | None:
        """Sends `request` and returns the response, or None if the stream ended with status OK.

        A `request` of None half-closes the stream.
        """

    def cancel(self) -> None:
        """Cancels the RPC. Any thread may call it at any time."""


def open_stream(channel: Any, path: str, metadata: Metadata) -> Stream:
    try:
        return DirectStream(channel, path, metadata)
    except (AttributeError, TypeError):  # This grpcio release has different internals.
        return PublicStream(channel, path, metadata)


class PublicStream:
    """Uses grpcio's public API, which passes each message between three threads."""

    def __init__(self, channel: Any, path: str, metadata: Metadata) -> None:
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        self._call = channel.stream_stream(path)(iter(self._requests.get, None), metadata=metadata)

    def exchange_message(self, request: bytes | None) -> bytes | None:
        self._requests.put(request)
        try:
            return next(self._call, None)
        except grpc.RpcError as error:
            raise errors.make_error(error.code().name, error.details()) from None

    def cancel(self) -> None:
        self._call.cancel()
        self._requests.put(None)


class DirectStream:
    """Uses grpcio's internal call object on the caller's thread, as its blocking unary RPCs do.

    This takes a quarter of the CPU time of `PublicStream`.

    gRPC frees the call once every batch of operations has delivered its event, and a further
    `next_event` would crash. `_is_idle` is true while the final event is outstanding and no thread
    waits for it, so only the thread that clears `_is_idle` may call `next_event`.
    """

    def __init__(self, channel: Any, path: str, metadata: Metadata) -> None:
        call_operations = (cygrpc.SendInitialMetadataOperation(metadata, 0),
                           cygrpc.ReceiveInitialMetadataOperation(0),
                           cygrpc.ReceiveStatusOnClientOperation(0))
        self._call = channel._channel.segregated_call(
            cygrpc.PropagationConstants.GRPC_PROPAGATE_DEFAULTS, path.encode(), None, None,
            metadata, None, [(call_operations, "end")])
        self._is_idle = True

    def exchange_message(self, request: bytes | None) -> bytes | None:
        was_idle, self._is_idle = self._is_idle, False
        if not was_idle:
            raise errors.make_error("CANCELLED", "the step stream has ended")
        send = (cygrpc.SendCloseFromClientOperation(0) if request is None
                else cygrpc.SendMessageOperation(request, 0))
        receive = cygrpc.ReceiveMessageOperation(0)
        self._call.operate((send, receive), "reply")
        event = self._call.next_event()
        response: bytes | None = receive.message() if event.tag == "reply" else None
        if response is not None:
            self._is_idle = True
            return response
        second_event = self._call.next_event()
        status = (event if event.tag == "end" else second_event).batch_operations[-1]
        if status.code() != cygrpc.StatusCode.ok:
            code = errors.STATUS_CODE_NAMES.get(status.code(), "UNKNOWN")
            raise errors.make_error(code, status.details())
        return None

    def cancel(self) -> None:
        self._call.cancel(cygrpc.StatusCode.cancelled, "the client canceled the stream")
        was_idle, self._is_idle = self._is_idle, False
        if was_idle:
            self._call.next_event()
