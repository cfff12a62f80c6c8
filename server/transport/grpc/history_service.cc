#include <utility>

#include "fpd/v1/service.grpc.pb.h"
#include "server/service/history/export.h"
#include "server/service/history/identify.h"
#include "server/service/history/import.h"
#include "server/service/history/maintenance.h"
#include "server/transport/grpc/services.h"
#include "storage/backup.h"

namespace fpd::rpc {
namespace {

class HistoryService final : public v1::HistoryService::Service {
 public:
  explicit HistoryService(const RequestMiddleware& middleware)
      : middleware_(middleware), service_context_(middleware.service_context) {}

  grpc::Status Import(grpc::ServerContext* context, grpc::ServerReader<v1::ImportRequest>* reader,
                      v1::ImportResponse* response) override {
    const auto permit = AcquireTransferPermit(*context);
    if (!permit.ok()) return middleware_.FinishCall(permit.status());
    v1::ImportRequest first_request;
    reader->Read(&first_request);
    const std::string environment = first_request.environment();
    return middleware_.HandleCall(*context, __func__, environment, [&](auth::Caller& caller) {
      FPD_ASSIGN_OR_RETURN(const service::EnvironmentPtr validated_environment,
                           service_context_.catalog.FindEnvironment(environment));
      FPD_ASSIGN_OR_RETURN(const auto signal_pin,
                           service_context_.catalog.PinSignals(*validated_environment));
      const auto read_request = [&](v1::ImportRequest& next) {
        return ReadMessage(caller, *reader, next);
      };
      return MoveToResponse(service::ImportLogs(service_context_.store, *validated_environment,
                                                std::move(first_request), read_request),
                            response);
    });
  }

  grpc::Status Export(grpc::ServerContext* context, const v1::ExportRequest* request,
                      grpc::ServerWriter<v1::ExportResponse>* writer) override {
    const auto permit = AcquireTransferPermit(*context);
    if (!permit.ok()) return middleware_.FinishCall(permit.status());
    return middleware_.HandleCall(
        *context, __func__, request->environment(), [&](auth::Caller& caller) {
          FPD_ASSIGN_OR_RETURN(const service::EnvironmentPtr validated_environment,
                               FlushAndFindEnvironment(request->environment()));
          return service::ExportRows(
              service_context_.store, *validated_environment, request->selection(),
              [&](const auto& rows) { return WriteMessage(caller, *writer, rows); });
        });
  }

  grpc::Status ListSources(grpc::ServerContext* context, const v1::ListSourcesRequest* request,
                           v1::ListSourcesResponse* response) override {
    return HandleHistoryCall(service::ListSources, *context, __func__, *request, response);
  }

  grpc::Status DeleteSource(grpc::ServerContext* context, const v1::DeleteSourceRequest* request,
                            v1::DeleteSourceResponse* /*response*/) override {
    return middleware_.HandleCall(*context, __func__, request->environment(), [&](auth::Caller&) {
      return service_context_.session_manager.DeleteSource(request->environment(),
                                                           request->source());
    });
  }

  grpc::Status Exclude(grpc::ServerContext* context, const v1::ExcludeRequest* request,
                       v1::ExcludeResponse* response) override {
    return HandleHistoryCall(service::ExcludeSteps, *context, __func__, *request, response);
  }

  grpc::Status Prune(grpc::ServerContext* context, const v1::PruneRequest* request,
                     v1::PruneResponse* response) override {
    return HandleHistoryCall(service::PruneHistory, *context, __func__, *request, response);
  }

  grpc::Status Identify(grpc::ServerContext* context, const v1::IdentifyRequest* request,
                        v1::IdentifyResponse* response) override {
    return HandleHistoryCall(service::IdentifyModel, *context, __func__, *request, response);
  }

  grpc::Status Backup(grpc::ServerContext* context, const v1::BackupRequest* request,
                      grpc::ServerWriter<v1::BackupResponse>* writer) override {
    const auto permit = AcquireTransferPermit(*context);
    if (!permit.ok()) return middleware_.FinishCall(permit.status());
    return middleware_.HandleCall(
        *context, __func__, request->environment(), [&](auth::Caller& caller) {
          v1::BackupResponse response;
          return storage::SendBackup(service_context_.store, request->environment(),
                                     [&](std::string_view part) {
                                       response.mutable_part()->assign(part);
                                       return WriteMessage(caller, *writer, response);
                                     });
        });
  }

  grpc::Status Restore(grpc::ServerContext* context, grpc::ServerReader<v1::RestoreRequest>* reader,
                       v1::RestoreResponse* response) override {
    const auto permit = AcquireTransferPermit(*context);
    if (!permit.ok()) return middleware_.FinishCall(permit.status());
    v1::RestoreRequest request;
    reader->Read(&request);
    const std::string environment = request.environment();
    return middleware_.HandleCall(*context, __func__, environment, [&](auth::Caller& caller) {
      const auto read_part = [&]() -> absl::StatusOr<std::string> {
        for (bool has_more = true; has_more && request.part().empty();) {
          FPD_ASSIGN_OR_RETURN(has_more, ReadMessage(caller, *reader, request));
        }
        if (context->IsCancelled()) return absl::CancelledError();
        return std::exchange(*request.mutable_part(), {});
      };
      // An environment that the catalog cannot load would prevent the next server start.
      const auto validate = [](const v1::Environment& restored) {
        return service::ValidateEnvironment(restored).status();
      };
      FPD_ASSIGN_OR_RETURN(
          const std::vector<std::string> names,
          storage::RestoreBackup(service_context_.store, {environment, read_part, validate}));
      response->mutable_environments()->Add(names.begin(), names.end());
      return service_context_.catalog.LoadEnvironments();
    });
  }

 private:
  // A client can hold a transfer open indefinitely, even before its first message, so the token is
  // checked and the permit acquired first.
  absl::StatusOr<ConcurrencyLimiter::Permit> AcquireTransferPermit(
      const grpc::ServerContext& context) {
    FPD_RETURN_IF_ERROR(
        middleware_.authorizer.AuthenticateToken(GetClientMetadata(context, "authorization")));
    return transfer_limiter_.AcquirePermit(context);
  }

  // Commits deferred steps first, so that reads include them. A flush error is ignored, because a
  // database that rejects writes is still readable.
  absl::StatusOr<service::EnvironmentPtr> FlushAndFindEnvironment(
      const std::string& environment) const {
    service_context_.store.Flush().IgnoreError();
    return service_context_.catalog.FindEnvironment(environment);
  }

  template <typename Handler, typename Request, typename Response>
  grpc::Status HandleHistoryCall(Handler handler, const grpc::ServerContext& context,
                                 std::string_view method, const Request& request,
                                 Response* response) const {
    return middleware_.HandleCall(context, method, request.environment(), [&](auth::Caller&) {
      FPD_ASSIGN_OR_RETURN(const service::EnvironmentPtr validated_environment,
                           FlushAndFindEnvironment(request.environment()));
      return MoveToResponse(handler(service_context_.store, *validated_environment, request),
                            response);
    });
  }

  // Returns false at the end of the stream.
  template <typename Message>
  absl::StatusOr<bool> ReadMessage(auth::Caller& caller, grpc::ServerReader<Message>& reader,
                                   Message& message) const {
    const bool has_more = reader.Read(&message);
    FPD_RETURN_IF_ERROR(middleware_.authorizer.ReauthorizeCaller(caller));
    return has_more;
  }

  template <typename Message>
  absl::Status WriteMessage(auth::Caller& caller, grpc::ServerWriter<Message>& writer,
                            const Message& message) const {
    FPD_RETURN_IF_ERROR(middleware_.authorizer.ReauthorizeCaller(caller));
    return writer.Write(message) ? absl::OkStatus() : absl::CancelledError();
  }

  const RequestMiddleware middleware_;
  service::ServiceContext& service_context_;
  ConcurrencyLimiter transfer_limiter_{kTransferLimits};
};

}  // namespace

std::unique_ptr<grpc::Service> CreateHistoryService(const RequestMiddleware& middleware) {
  return std::make_unique<HistoryService>(middleware);
}

}  // namespace fpd::rpc
