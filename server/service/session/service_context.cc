#include "server/service/session/service_context.h"

#include <utility>

#include "proto/support/status.h"

namespace fpd::service {

absl::StatusOr<std::unique_ptr<ServiceContext>> ServiceContext::Open(Options options) {
  auto metrics = std::make_unique<runtime::Metrics>();
  options.store.on_commit = [&recorder = *metrics](double duration_seconds) {
    recorder.RecordCommitLatency(duration_seconds);
  };
  FPD_ASSIGN_OR_RETURN(auto store, storage::Store::Open(std::move(options.store)));
  std::unique_ptr<ServiceContext> context(
      new ServiceContext(std::move(metrics), std::move(store), options.session_cache));
  FPD_RETURN_IF_ERROR(context->catalog.LoadEnvironments());
  return context;
}

ServiceContext::ServiceContext(std::unique_ptr<runtime::Metrics> owned_metrics,
                               std::unique_ptr<storage::Store> owned_store,
                               const SessionCache::Options& cache_options)
    : metrics_(std::move(owned_metrics)),
      store_(std::move(owned_store)),
      session_cache({store, catalog, controller_factory}, cache_options) {}

std::string ServiceContext::FormatMetrics() {
  runtime::Metrics::GaugeSnapshot gauges{.is_healthy = store.health().ok(),
                                         .loaded_session_count = session_cache.loaded_count()};
  for (const EnvironmentPtr& environment : catalog.ListEnvironments()) {
    if (const auto step_count = store.CountSteps(environment->id); step_count.ok()) {
      gauges.step_count_by_environment[environment->message.name()] = *step_count;
    }
  }
  return metrics.FormatText(gauges);
}

}  // namespace fpd::service
