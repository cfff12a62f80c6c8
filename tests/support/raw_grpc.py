"""Direct gRPC calls, without the client library's retries, connection wait or validation."""

import contextlib
import functools
import queue
import threading
from pathlib import Path

import grpc
from google.protobuf import symbol_database

from fpd.v1 import service_pb2, step_pb2
from support.polling import TIMEOUT_SECONDS

METHODS = {method.name: method for service in service_pb2.DESCRIPTOR.services_by_name.values()
           for method in service.methods}


def get_message_class(descriptor):
    return symbol_database.Default().GetSymbol(descriptor.full_name)


def make_request(method, **fields):
    return get_message_class(METHODS[method].input_type)(**fields)


def _get_stub_arguments(method, parse):
    """Returns the method's path, request serializer and response deserializer."""
    descriptor = METHODS[method]
    return (f"/{descriptor.containing_service.full_name}/{method}",
            lambda request: request if isinstance(request, bytes) else request.SerializeToString(),
            get_message_class(descriptor.output_type).FromString if parse else None)


@contextlib.contextmanager
def stall_request_streams():
    """Yields a factory of request streams that send their arguments, then stay open and idle."""
    finished = threading.Event()

    def make_stream(*initial_requests):
        yield from initial_requests
        finished.wait(2 * TIMEOUT_SECONDS)

    try:
        yield make_stream
    finally:
        finished.set()


class RawGrpcClient(contextlib.AbstractContextManager):
    """One connection. `environment_header` is sent as `fpd-environment` metadata."""

    def __init__(self, address, token=None, ca=None, cert=None, key=None, environment_header=None,
                 options=()):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1),
                   ("grpc.max_receive_message_length", -1), *options]
        if ca:
            files = (path and Path(path).read_bytes() for path in (ca, key, cert))
            self._channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(*files),
                                                options)
        else:
            self._channel = grpc.insecure_channel(address, options)
        metadata = {"authorization": token and f"Bearer {token}",
                    "fpd-environment": environment_header}
        self._metadata = [item for item in metadata.items() if item[1]]

    def __exit__(self, *error):
        self._channel.close()

    def start_call(self, method, requests, parse=True, timeout=TIMEOUT_SECONDS):
        """Returns the response iterator. In HTTP/2, every RPC is a bidirectional stream."""
        call = self._channel.stream_stream(*_get_stub_arguments(method, parse))
        return call(iter(requests), metadata=self._metadata, timeout=timeout)

    def call(self, method, **fields):
        return self.make_unary_stub(method)(make_request(method, **fields))

    def make_unary_stub(self, method, asynchronous=False):
        """With `asynchronous`, the stub returns a future."""
        stub = self._channel.unary_unary(*_get_stub_arguments(method, parse=True))
        return functools.partial(stub.future if asynchronous else stub, metadata=self._metadata,
                                 timeout=TIMEOUT_SECONDS)

    def start_reflection(self, requests):
        method = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
        return self._channel.stream_stream(method)(requests, timeout=TIMEOUT_SECONDS)

    def get_call_status(self, method, request):
        """Returns the status code's name and the details; "OK" once a first response arrives."""
        call = self.start_call(method, [request])
        try:
            next(call, None)
            return "OK", ""
        except grpc.RpcError as error:
            return error.code().name, error.details()
        finally:
            call.cancel()

    def open_step_stream(self, environment, **options):
        return StepStream(self, environment, **options)


class StepStream:
    """A call of the Step method, with one request in flight at a time."""

    def __init__(self, raw_client, environment, **options):
        self._environment = environment
        self._requests = queue.SimpleQueue()
        self.responses = raw_client.start_call("Step", iter(self._requests.get, None), **options)
        self.responses.add_callback(lambda: self._requests.put(None))

    def send_step(self, **fields):
        """Returns the decision for one step."""
        return self.send_request(step_pb2.StepRequest(steps=[fields])).decisions[0]

    def send_request(self, request):
        request.environment = self._environment
        self._requests.put(request)
        return next(self.responses)
