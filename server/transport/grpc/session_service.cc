#include "server/transport/grpc/session_service.h"

namespace fpd::rpc {

grpc::Status SessionService::Design(grpc::ServerContext* context, const v1::DesignRequest* request,
                                    v1::DesignResponse* response) {
  const v1::Spec& spec = request->spec();
  return middleware_.HandleCall(
      *context, __func__, spec.environment().name(), [&](auth::Caller& caller) {
        return MoveToResponse(session_manager_.DesignController(spec, caller), response);
      });
}

grpc::Status SessionService::OpenSession(grpc::ServerContext* context,
                                         const v1::OpenSessionRequest* request,
                                         v1::OpenSessionResponse* response) {
  const v1::Spec& spec = request->spec();
  return middleware_.HandleCall(
      *context, __func__, spec.environment().name(), [&](auth::Caller& caller) {
        return MoveToResponse(session_manager_.OpenSession(*request, caller), response);
      });
}

grpc::Status SessionService::GetSession(grpc::ServerContext* context,
                                        const v1::GetSessionRequest* request,
                                        v1::GetSessionResponse* response) {
  return middleware_.HandleCall(*context, __func__, request->environment(), [&](auth::Caller&) {
    return MoveToResponse(session_manager_.GetSession(request->environment(), request->session()),
                          response);
  });
}

grpc::Status SessionService::ListSessions(grpc::ServerContext* context,
                                          const v1::ListSessionsRequest* request,
                                          v1::ListSessionsResponse* response) {
  return middleware_.HandleCall(*context, __func__, request->environment(), [&](auth::Caller&) {
    return MoveToResponse(session_manager_.ListSessions(*request), response);
  });
}

grpc::Status SessionService::SwitchIdeal(grpc::ServerContext* context,
                                         const v1::SwitchIdealRequest* request,
                                         v1::SwitchIdealResponse* response) {
  return middleware_.HandleCall(
      *context, __func__, request->environment(), [&](auth::Caller& caller) {
        return MoveToResponse(session_manager_.SwitchIdeal(*request, caller),
                              response->mutable_session());
      });
}

grpc::Status SessionService::CloseSession(grpc::ServerContext* context,
                                          const v1::CloseSessionRequest* request,
                                          v1::CloseSessionResponse* /*response*/) {
  return middleware_.HandleCall(
      *context, __func__, request->environment(), [&](auth::Caller& caller) {
        return session_manager_.CloseSession(request->environment(), request->session(), caller);
      });
}

}  // namespace fpd::rpc
