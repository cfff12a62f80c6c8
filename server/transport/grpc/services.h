// The synchronous services, whose calls each hold a gRPC thread. See also session_service.h.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/transport/grpc/request_middleware.h"

namespace fpd::rpc {

std::unique_ptr<grpc::Service> CreateEnvironmentService(const RequestMiddleware& middleware);
std::unique_ptr<grpc::Service> CreateIdealService(const RequestMiddleware& middleware);
std::unique_ptr<grpc::Service> CreateHistoryService(const RequestMiddleware& middleware);
// Requires no token. Reports SERVING while the database accepts writes.
std::unique_ptr<grpc::Service> CreateHealthService(const RequestMiddleware& middleware);

}  // namespace fpd::rpc
