"""A minimal baseline server: grpcio and NumPy, with no storage."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from fpd.v1 import spec_pb2, step_pb2

GAIN = np.full((2, 4), 0.1)
COVARIANCE = np.eye(2)
COVARIANCE_FACTOR = np.linalg.cholesky(COVARIANCE)


def answer_steps(requests, context):
    rng = np.random.default_rng(0)
    for request in requests:
        mean = -GAIN @ np.array(request.steps[0].state)
        yield step_pb2.StepResponse(decisions=[step_pb2.Decision(
            action=mean + COVARIANCE_FACTOR @ rng.standard_normal(2), mean=mean, offset=[0, 0],
            gain={"values": GAIN.ravel()}, covariance={"values": COVARIANCE.ravel()})])


server = grpc.server(ThreadPoolExecutor(80))
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("fpd.v1.SessionService", {
    "OpenSession": grpc.unary_unary_rpc_method_handler(
        lambda request, context: spec_pb2.OpenSessionResponse().SerializeToString()),
    "Step": grpc.stream_stream_rpc_method_handler(
        answer_steps, step_pb2.StepRequest.FromString, step_pb2.StepResponse.SerializeToString),
})])
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(f"127.0.0.1:{port}", flush=True)
server.wait_for_termination(600)
