// Implements grpc.health.v1. gRPC's built-in health service would start the callback API's threads,
// which compete with the step threads for the sockets.
#include <thread>

#include "grpc/health/v1/health.grpc.pb.h"
#include "server/transport/grpc/services.h"
#include "server/transport/grpc/watch_loop.h"

namespace fpd::rpc {
namespace {

namespace health = grpc::health::v1;
using HealthResponse = health::HealthCheckResponse;

class HealthService final : public health::Health::Service {
 public:
  explicit HealthService(const RequestMiddleware& middleware)
      : store_(middleware.service_context.store) {}

  grpc::Status Check(grpc::ServerContext* /*context*/, const health::HealthCheckRequest* request,
                     HealthResponse* response) override {
    response->set_status(GetServingStatus(request->service()));
    if (response->status() != HealthResponse::SERVICE_UNKNOWN) return grpc::Status::OK;
    return {grpc::StatusCode::NOT_FOUND, "unknown service"};
  }

  grpc::Status Watch(grpc::ServerContext* context, const health::HealthCheckRequest* request,
                     grpc::ServerWriter<HealthResponse>* writer) override {
    HealthResponse last_sent;
    const absl::Status status = watch_loop_.PollUntilCancelled(*context, [&] {
      if (const auto current_status = GetServingStatus(request->service());
          current_status != last_sent.status()) {
        last_sent.set_status(current_status);
        writer->Write(last_sent);
      }
      std::this_thread::sleep_for(WatchLoop::kPollInterval);
      return absl::OkStatus();
    });
    return {static_cast<grpc::StatusCode>(status.code()), GetErrorMessage(status)};
  }

 private:
  HealthResponse::ServingStatus GetServingStatus(const std::string& service) const {
    const auto* descriptor_pool = google::protobuf::DescriptorPool::generated_pool();
    if (!service.empty() && descriptor_pool->FindServiceByName(service) == nullptr) {
      return HealthResponse::SERVICE_UNKNOWN;
    }
    return store_.health().ok() ? HealthResponse::SERVING : HealthResponse::NOT_SERVING;
  }

  const storage::Store& store_;
  WatchLoop watch_loop_;
};

}  // namespace

std::unique_ptr<grpc::Service> CreateHealthService(const RequestMiddleware& middleware) {
  return std::make_unique<HealthService>(middleware);
}

}  // namespace fpd::rpc
