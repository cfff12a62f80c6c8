#include "fpd/v1/service.grpc.pb.h"
#include "proto/text/read.h"
#include "server/transport/grpc/services.h"

namespace fpd::rpc {
namespace {

class EnvironmentService final : public v1::EnvironmentService::Service {
 public:
  explicit EnvironmentService(const RequestMiddleware& middleware) : middleware_(middleware) {}

  grpc::Status ReadSpec(grpc::ServerContext* context, const v1::ReadSpecRequest* request,
                        v1::ReadSpecResponse* response) override {
    return middleware_.HandleCall(*context, __func__, "", [&](auth::Caller&) {
      return text::ParseMessage(request->text(), *response->mutable_spec());
    });
  }

  grpc::Status Apply(grpc::ServerContext* context, const v1::ApplyRequest* request,
                     v1::ApplyResponse* response) override {
    const v1::Spec& spec = request->spec();
    return middleware_.HandleCall(
        *context, __func__, spec.environment().name(), [&](auth::Caller& caller) {
          return MoveToResponse(middleware_.service_context.catalog_service.ApplySpec(spec, caller),
                                response);
        });
  }

  grpc::Status GetEnvironment(grpc::ServerContext* context,
                              const v1::GetEnvironmentRequest* request,
                              v1::GetEnvironmentResponse* response) override {
    return middleware_.HandleCall(*context, __func__, request->environment(), [&](auth::Caller&) {
      return MoveToResponse(
          middleware_.service_context.catalog_service.GetEnvironment(request->environment()),
          response);
    });
  }

  grpc::Status ListEnvironments(grpc::ServerContext* context,
                                const v1::ListEnvironmentsRequest* request,
                                v1::ListEnvironmentsResponse* response) override {
    return middleware_.HandleCall(*context, __func__, "", [&](auth::Caller& caller) {
      *response = middleware_.service_context.catalog_service.ListEnvironments(*request, caller);
      return absl::OkStatus();
    });
  }

  grpc::Status DeleteEnvironment(grpc::ServerContext* context,
                                 const v1::DeleteEnvironmentRequest* request,
                                 v1::DeleteEnvironmentResponse* /*response*/) override {
    return middleware_.HandleCall(*context, __func__, request->environment(), [&](auth::Caller&) {
      return middleware_.service_context.catalog.DeleteEnvironment(request->environment(),
                                                                   request->force());
    });
  }

 private:
  const RequestMiddleware middleware_;
};

}  // namespace

std::unique_ptr<grpc::Service> CreateEnvironmentService(const RequestMiddleware& middleware) {
  return std::make_unique<EnvironmentService>(middleware);
}

}  // namespace fpd::rpc
