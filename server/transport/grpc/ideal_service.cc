#include <optional>

#include "fpd/v1/service.grpc.pb.h"
#include "server/transport/grpc/services.h"
#include "server/transport/grpc/watch_loop.h"

namespace fpd::rpc {
namespace {

class IdealService final : public v1::IdealService::Service {
 public:
  explicit IdealService(const RequestMiddleware& middleware)
      : middleware_(middleware), catalog_service_(middleware.service_context.catalog_service) {}

  grpc::Status PublishIdeal(grpc::ServerContext* context, const v1::PublishIdealRequest* request,
                            v1::PublishIdealResponse* response) override {
    return middleware_.HandleCall(
        *context, __func__, request->environment(), [&](auth::Caller& caller) {
          return MoveToResponse(catalog_service_.PublishIdeal(*request, caller),
                                response->mutable_ideal());
        });
  }

  grpc::Status GetIdeal(grpc::ServerContext* context, const v1::GetIdealRequest* request,
                        v1::GetIdealResponse* response) override {
    return middleware_.HandleCall(*context, __func__, request->environment(), [&](auth::Caller&) {
      return MoveToResponse(catalog_service_.GetIdeal(*request), response->mutable_ideal());
    });
  }

  grpc::Status ListIdeals(grpc::ServerContext* context, const v1::ListIdealsRequest* request,
                          v1::ListIdealsResponse* response) override {
    return middleware_.HandleCall(*context, __func__, request->environment(), [&](auth::Caller&) {
      return MoveToResponse(catalog_service_.ListIdeals(*request), response);
    });
  }

  grpc::Status DeleteIdeal(grpc::ServerContext* context, const v1::DeleteIdealRequest* request,
                           v1::DeleteIdealResponse* /*response*/) override {
    return middleware_.HandleCall(*context, __func__, request->environment(), [&](auth::Caller&) {
      return middleware_.service_context.catalog.DeleteIdeal(request->environment(),
                                                             request->name());
    });
  }

  grpc::Status WatchIdeal(grpc::ServerContext* context, const v1::WatchIdealRequest* request,
                          grpc::ServerWriter<v1::WatchIdealResponse>* writer) override {
    return middleware_.HandleCall(
        *context, __func__, request->environment(), [&](auth::Caller& caller) {
          v1::WatchIdealRequest cursor = *request;
          return watch_loop_.PollUntilCancelled(*context, [&] {
            FPD_ASSIGN_OR_RETURN(auto next_version, catalog_service_.PollNextVersion(
                                                        cursor, WatchLoop::kPollInterval));
            FPD_RETURN_IF_ERROR(middleware_.authorizer.ReauthorizeCaller(caller));
            if (!next_version) return absl::OkStatus();
            cursor.set_after_version(next_version->version());
            v1::WatchIdealResponse response;
            *response.mutable_ideal() = *std::move(next_version);
            return writer->Write(response) ? absl::OkStatus() : absl::CancelledError();
          });
        });
  }

  grpc::Status MergeIdeals(grpc::ServerContext* context, const v1::MergeIdealsRequest* request,
                           v1::MergeIdealsResponse* response) override {
    return middleware_.HandleCall(
        *context, __func__, request->environment(), [&](auth::Caller& caller) {
          return MoveToResponse(catalog_service_.MergeIdeals(*request, caller),
                                response->mutable_ideal());
        });
  }

  grpc::Status LearnIdeal(grpc::ServerContext* context, const v1::LearnIdealRequest* request,
                          v1::LearnIdealResponse* response) override {
    return middleware_.HandleCall(
        *context, __func__, request->environment(), [&](auth::Caller& caller) {
          return MoveToResponse(catalog_service_.LearnIdeal(*request, caller),
                                response->mutable_ideal());
        });
  }

 private:
  const RequestMiddleware middleware_;
  service::CatalogService& catalog_service_;
  WatchLoop watch_loop_;
};

}  // namespace

std::unique_ptr<grpc::Service> CreateIdealService(const RequestMiddleware& middleware) {
  return std::make_unique<IdealService>(middleware);
}

}  // namespace fpd::rpc
