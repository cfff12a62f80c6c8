// The API calls that read the catalog, and that derive ideals from other ideals or from history.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <optional>
#include <string>

#include "fpd/v1/environment.pb.h"
#include "fpd/v1/ideal.pb.h"
#include "fpd/v1/spec.pb.h"
#include "server/common/auth/authorizer.h"
#include "server/service/catalog/catalog.h"
#include "storage/store.h"

namespace fpd::service {

// Thread-safe. Most methods implement the RPC of the same name.
class CatalogService {
 public:
  CatalogService(storage::Store& store, Catalog& catalog) : store_(store), catalog_(catalog) {}

  absl::StatusOr<v1::ApplyResponse> ApplySpec(const v1::Spec& spec, const auth::Caller& caller);
  absl::StatusOr<v1::GetEnvironmentResponse> GetEnvironment(const std::string& name);
  v1::ListEnvironmentsResponse ListEnvironments(const v1::ListEnvironmentsRequest& request,
                                                const auth::Caller& caller);
  absl::StatusOr<v1::Ideal> GetIdeal(const v1::GetIdealRequest& request);
  absl::StatusOr<v1::ListIdealsResponse> ListIdeals(const v1::ListIdealsRequest& request);
  // Returns the version that follows request.after_version. If there is none yet, it waits up to
  // `timeout` for a change and returns nothing; the caller then polls again.
  absl::StatusOr<std::optional<v1::Ideal>> PollNextVersion(const v1::WatchIdealRequest& request,
                                                           std::chrono::milliseconds timeout);

  absl::StatusOr<v1::Ideal> PublishIdeal(const v1::PublishIdealRequest& request,
                                         const auth::Caller& caller);
  absl::StatusOr<v1::Ideal> MergeIdeals(const v1::MergeIdealsRequest& request,
                                        const auth::Caller& caller);
  absl::StatusOr<v1::Ideal> LearnIdeal(const v1::LearnIdealRequest& request,
                                       const auth::Caller& caller);

 private:
  storage::Store& store_;
  Catalog& catalog_;
};

}  // namespace fpd::service
