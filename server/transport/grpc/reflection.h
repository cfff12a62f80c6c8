// Reflection requires no token and is implemented by gRPC, so only an interceptor can limit it.
#pragma once

#include <grpcpp/server_builder.h>

#include "server/transport/grpc/concurrency_limiter.h"

namespace fpd::rpc {

// Cancels each reflection stream for which `limiter` has no permit.
void LimitReflectionStreams(grpc::ServerBuilder& builder, ConcurrencyLimiter& limiter);

}  // namespace fpd::rpc
