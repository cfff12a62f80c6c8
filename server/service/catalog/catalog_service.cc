#include "server/service/catalog/catalog_service.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "proto/support/status.h"
#include "server/control/identification/ideal_inference.h"
#include "server/control/problem/ideal_pool.h"
#include "server/service/history/episode_feed.h"
#include "server/service/spec/bounds.h"
#include "server/service/spec/fields.h"

namespace fpd::service {
namespace {

// LearnIdeal uses at most this many of the newest steps.
constexpr int64_t kMaxDemonstrationSteps = 1'000'000;

// Returns one weight per ideal. The weights sum to 1.
absl::StatusOr<Vector> NormalizeMergeWeights(const v1::MergeIdealsRequest& request) {
  const int ideal_count = request.ideals_size();
  if (ideal_count < 1 || ideal_count > kMaxParents) {
    return MakeInvalidArgumentError("ideals: has {} entries, but needs 1 to {}", ideal_count,
                                    kMaxParents);
  }
  if (request.weights().empty()) return Vector::Constant(ideal_count, 1.0 / ideal_count);
  FPD_RETURN_IF_ERROR(CheckVector(request.weights(), ideal_count, "ideal", "weights"));
  const Vector weights = ViewAsVector(request.weights());
  if (weights.minCoeff() < 0 || weights.sum() == 0) {
    return MakeInvalidArgumentError(
        "weights: must not be negative, nor all zero, but range from {} to {}", weights.minCoeff(),
        weights.maxCoeff());
  }
  return weights / weights.sum();
}

}  // namespace

absl::StatusOr<v1::ApplyResponse> CatalogService::ApplySpec(const v1::Spec& spec,
                                                            const auth::Caller& caller) {
  FPD_ASSIGN_OR_RETURN(const Catalog::ApplyResult result, catalog_.ApplySpec(spec, caller));
  v1::ApplyResponse response;
  *response.mutable_environment() = result.environment->message;
  if (result.ideal) *response.mutable_ideal() = result.ideal->message;
  response.set_environment_changed(result.environment_changed);
  response.set_ideal_changed(result.ideal_changed);
  return response;
}

absl::StatusOr<v1::GetEnvironmentResponse> CatalogService::GetEnvironment(const std::string& name) {
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment, catalog_.FindEnvironment(name));
  FPD_ASSIGN_OR_RETURN(const int64_t step_count, store_.CountSteps(environment->id));
  v1::GetEnvironmentResponse response;
  *response.mutable_environment() = environment->message;
  response.set_steps(step_count);
  return response;
}

v1::ListEnvironmentsResponse CatalogService::ListEnvironments(
    const v1::ListEnvironmentsRequest& request, const auth::Caller& caller) {
  v1::ListEnvironmentsResponse response;
  for (const EnvironmentPtr& environment : catalog_.ListEnvironments(request.page_token())) {
    if (!caller.CanAccess(environment->message.name())) continue;
    (*response.add_environments() = environment->message).clear_model();
    if (response.environments_size() == kPageSize) {
      response.set_next_page_token(environment->message.name());
      break;
    }
  }
  return response;
}

absl::StatusOr<v1::Ideal> CatalogService::GetIdeal(const v1::GetIdealRequest& request) {
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment,
                       catalog_.FindEnvironment(request.environment()));
  return catalog_.ReadStoredIdeal(*environment, request.ideal().name(), request.ideal().version());
}

absl::StatusOr<v1::ListIdealsResponse> CatalogService::ListIdeals(
    const v1::ListIdealsRequest& request) {
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment,
                       catalog_.FindEnvironment(request.environment()));
  const bool lists_versions = !request.name().empty();
  std::vector<v1::Ideal> page;
  if (lists_versions) {
    FPD_RETURN_IF_ERROR(catalog_.ReadStoredIdeal(*environment, request.name(), 0).status());
    int64_t after_version = 0;
    if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &after_version)) {
      return MakeInvalidArgumentError("page_token: '{:.64}' is not a next_page_token of this list",
                                      request.page_token());
    }
    FPD_ASSIGN_OR_RETURN(
        page, store_.ListIdealVersions(environment->id, request.name(), after_version, kPageSize));
  } else {
    FPD_ASSIGN_OR_RETURN(page,
                         store_.ListLatestIdeals(environment->id, request.page_token(), kPageSize));
  }

  v1::ListIdealsResponse response;
  if (page.size() == kPageSize) {
    response.set_next_page_token(lists_versions ? std::to_string(page.back().version())
                                                : page.back().name());
  }
  for (v1::Ideal& ideal : page) {
    ideal.clear_state();
    ideal.clear_action();
    *response.add_ideals() = std::move(ideal);
  }
  return response;
}

absl::StatusOr<std::optional<v1::Ideal>> CatalogService::PollNextVersion(
    const v1::WatchIdealRequest& request, std::chrono::milliseconds timeout) {
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment,
                       catalog_.FindEnvironment(request.environment()));
  FPD_ASSIGN_OR_RETURN(const IdealPtr latest, catalog_.FindIdeal(*environment, request.name(), 0));
  if (!request.has_after_version()) return latest->message;
  if (request.after_version() < latest->message.version()) {
    const int64_t next_version = std::max<int64_t>(request.after_version(), 0) + 1;
    return catalog_.ReadStoredIdeal(*environment, request.name(), next_version);
  }
  catalog_.WaitUntilStale(latest, timeout);
  return std::nullopt;
}

absl::StatusOr<v1::Ideal> CatalogService::PublishIdeal(const v1::PublishIdealRequest& request,
                                                       const auth::Caller& caller) {
  const auto expected_version =
      request.has_if_latest() ? std::optional(request.if_latest()) : std::nullopt;
  return catalog_.PublishIdeal(request.environment(), request.ideal(), expected_version, caller);
}

absl::StatusOr<v1::Ideal> CatalogService::MergeIdeals(const v1::MergeIdealsRequest& request,
                                                      const auth::Caller& caller) {
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment,
                       catalog_.FindEnvironment(request.environment()));
  FPD_ASSIGN_OR_RETURN(const Vector weights, NormalizeMergeWeights(request));
  const Index signal_count = environment->signals.output_count + environment->signals.action_count;
  if (weights.size() * signal_count * signal_count > kMaxMergedValues) {
    return MakeInvalidArgumentError(
        "ideals: has {} entries, but at most {} ideals of {} signals can be merged", weights.size(),
        kMaxMergedValues / signal_count / signal_count, signal_count);
  }
  v1::Ideal merged;
  std::vector<control::Ideal> distributions;
  for (const v1::IdealRef& reference : request.ideals()) {
    FPD_ASSIGN_OR_RETURN(const IdealPtr ideal,
                         catalog_.FindIdeal(*environment, reference.name(), reference.version()));
    distributions.push_back(ideal->distribution);
    (*merged.add_parents() = reference).set_version(ideal->message.version());
  }
  FPD_ASSIGN_OR_RETURN(const control::Ideal pooled, control::PoolIdeals(distributions, weights));
  merged.set_name(request.name());
  merged.set_description(request.description());
  WriteIdealDistributions(pooled, merged);
  return catalog_.PublishIdeal(request.environment(), merged, std::nullopt, caller);
}

absl::StatusOr<v1::Ideal> CatalogService::LearnIdeal(const v1::LearnIdealRequest& request,
                                                     const auth::Caller& caller) {
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment,
                       catalog_.FindEnvironment(request.environment()));
  FPD_RETURN_IF_ERROR(store_.Flush());
  const std::vector<std::string> source_names(request.sources().begin(), request.sources().end());
  FPD_RETURN_IF_ERROR(CheckSourcesExist(store_, *environment, source_names));
  FPD_ASSIGN_OR_RETURN(const auto history, ReadRecentEpisodes(store_, *environment, source_names,
                                                              kMaxDemonstrationSteps));
  FPD_ASSIGN_OR_RETURN(const control::Ideal inferred,
                       control::InferIdeal(environment->signals, history));
  v1::Ideal learned;
  learned.set_name(request.name());
  learned.set_description(request.description());
  WriteIdealDistributions(inferred, learned);
  return catalog_.PublishIdeal(request.environment(), learned, std::nullopt, caller);
}

}  // namespace fpd::service
