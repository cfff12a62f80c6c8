#include "server/transport/grpc/reflection.h"

#include <grpcpp/support/server_interceptor.h>

#include <string_view>
#include <utility>
#include <vector>

namespace fpd::rpc {
namespace {

namespace experimental = grpc::experimental;

class PermitInterceptor final : public experimental::Interceptor {
 public:
  PermitInterceptor(grpc::ServerContextBase& context, ConcurrencyLimiter& limiter)
      : context_(context), limiter_(limiter) {}

  void Intercept(experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(
            experimental::InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
      permit_ = limiter_.AcquirePermit(context_);
      if (!permit_.ok()) context_.TryCancel();
    }
    batch->Proceed();
  }

 private:
  grpc::ServerContextBase& context_;
  ConcurrencyLimiter& limiter_;
  absl::StatusOr<ConcurrencyLimiter::Permit> permit_;
};

class PermitInterceptorFactory final : public experimental::ServerInterceptorFactoryInterface {
 public:
  explicit PermitInterceptorFactory(ConcurrencyLimiter& limiter) : limiter_(limiter) {}

  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* call) override {
    const char* method = call->method();  // Null for an unimplemented method.
    if (method == nullptr || !std::string_view(method).starts_with("/grpc.reflection.")) {
      return nullptr;
    }
    return new PermitInterceptor(*call->server_context(), limiter_);
  }

 private:
  ConcurrencyLimiter& limiter_;
};

}  // namespace

void LimitReflectionStreams(grpc::ServerBuilder& builder, ConcurrencyLimiter& limiter) {
  std::vector<std::unique_ptr<experimental::ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<PermitInterceptorFactory>(limiter));
  builder.experimental().SetInterceptorCreators(std::move(factories));
}

}  // namespace fpd::rpc
