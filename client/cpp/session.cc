#include "fpd/session.h"

#include <cmath>

#include "proto/support/status.h"

namespace fpd::inline client_api {

absl::StatusOr<Session> Session::Open(const Client& client, const v1::Spec& spec,
                                      const std::string& name, OutagePolicy policy) {
  Batch batch(client, policy);
  FPD_ASSIGN_OR_RETURN(v1::Session info, batch.Open(spec, name));
  return Session(std::move(batch), std::move(info));
}

absl::StatusOr<std::vector<v1::Decision>> Session::StepMany(std::vector<v1::Step> steps) {
  for (v1::Step& step : steps) step.set_session(info_.name());
  FPD_ASSIGN_OR_RETURN(std::vector<v1::Decision> decisions, batch_.Step(std::move(steps)));
  for (const v1::Decision& decision : decisions) {
    const auto code = static_cast<absl::StatusCode>(decision.error_code());
    if (code == absl::StatusCode::kAborted ||
        (!decision.error().empty() && decision.action().empty())) {
      return absl::Status(code, decision.error());
    }
  }
  return decisions;
}

absl::StatusOr<v1::Decision> Session::Step(v1::Step step) {
  std::vector<v1::Step> steps;
  steps.push_back(std::move(step));
  FPD_ASSIGN_OR_RETURN(std::vector<v1::Decision> decisions, StepMany(std::move(steps)));
  return std::move(decisions.front());
}

absl::StatusOr<v1::Decision> Session::Step(std::span<const double> state) {
  v1::Step step;
  for (const double measurement : state) {
    if (std::isnan(measurement)) step.add_missing(step.state_size());
    step.add_state(std::isnan(measurement) ? 0 : measurement);
  }
  return Step(std::move(step));
}

}  // namespace fpd::inline client_api
