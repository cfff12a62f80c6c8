#pragma once

#include "fpd/v1/service.grpc.pb.h"
#include "server/transport/grpc/request_middleware.h"

namespace fpd::rpc {

// Step is served from a completion queue (step_stream.h). It is a raw method, because gRPC would
// report an unparsable message as a normal end of stream.
class SessionService final
    : public v1::SessionService::WithRawMethod_Step<v1::SessionService::Service> {
 public:
  explicit SessionService(const RequestMiddleware& middleware)
      : middleware_(middleware), session_manager_(middleware.service_context.session_manager) {}

  grpc::Status Design(grpc::ServerContext* context, const v1::DesignRequest* request,
                      v1::DesignResponse* response) override;
  grpc::Status OpenSession(grpc::ServerContext* context, const v1::OpenSessionRequest* request,
                           v1::OpenSessionResponse* response) override;
  grpc::Status GetSession(grpc::ServerContext* context, const v1::GetSessionRequest* request,
                          v1::GetSessionResponse* response) override;
  grpc::Status ListSessions(grpc::ServerContext* context, const v1::ListSessionsRequest* request,
                            v1::ListSessionsResponse* response) override;
  grpc::Status SwitchIdeal(grpc::ServerContext* context, const v1::SwitchIdealRequest* request,
                           v1::SwitchIdealResponse* response) override;
  grpc::Status CloseSession(grpc::ServerContext* context, const v1::CloseSessionRequest* request,
                            v1::CloseSessionResponse* response) override;

 private:
  const RequestMiddleware middleware_;
  service::SessionManager& session_manager_;
};

}  // namespace fpd::rpc
