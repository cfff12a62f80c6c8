// Owns all of the server's state except its listeners. The gRPC and HTTP transports call into it.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <memory>
#include <string>

#include "server/common/runtime/clock.h"
#include "server/common/runtime/metrics.h"
#include "server/common/runtime/thread_pool.h"
#include "server/service/catalog/catalog.h"
#include "server/service/catalog/catalog_service.h"
#include "server/service/factory/controller_factory.h"
#include "server/service/session/session_cache.h"
#include "server/service/session/session_manager.h"
#include "storage/store.h"

namespace fpd::service {

// Each member uses only those declared before it, and so is destroyed before them.
class ServiceContext {
  const std::unique_ptr<runtime::Metrics> metrics_;
  const std::unique_ptr<storage::Store> store_;

 public:
  struct Options {
    storage::Store::Options store;
    SessionCache::Options session_cache;
  };

  static absl::StatusOr<std::unique_ptr<ServiceContext>> Open(Options options);

  // Returns the metrics in Prometheus's text format.
  std::string FormatMetrics();

  // When the server started, or last failed to store a step, in seconds since 1970.
  std::atomic<double> last_outage_time = runtime::GetUnixTime();
  runtime::Metrics& metrics = *metrics_;
  storage::Store& store = *store_;
  Catalog catalog{store};
  CatalogService catalog_service{store, catalog};
  ControllerFactory controller_factory{store};
  SessionCache session_cache;
  SessionManager session_manager{{store, catalog, controller_factory}, session_cache};
  runtime::ThreadPool thread_pool{/*max_thread_count=*/64};

 private:
  ServiceContext(std::unique_ptr<runtime::Metrics> owned_metrics,
                 std::unique_ptr<storage::Store> owned_store,
                 const SessionCache::Options& cache_options);
};

}  // namespace fpd::service
