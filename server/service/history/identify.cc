#include "server/service/history/identify.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "proto/support/status.h"
#include "server/control/identification/arx/identification.h"
#include "server/control/math/signal_names.h"
#include "server/service/history/episode_feed.h"
#include "server/service/spec/fields.h"

namespace fpd::service {
namespace {

using control::IdentificationResult;
using control::SignalNames;

constexpr int64_t kMaxIdentificationSteps = 100'000;
constexpr Index kMaxCoefficientsPerOutput = 512;

// In the order of the regressors within one lag: outputs, actions, disturbances.
SignalNames ListSignalNames(const v1::Environment& environment) {
  SignalNames names(environment.states().begin(), environment.states().end());
  names.insert(names.end(), environment.actions().begin(), environment.actions().end());
  names.insert(names.end(), environment.disturbances().begin(), environment.disturbances().end());
  return names;
}

void WriteIdentifiedModel(const IdentificationResult& result, const v1::Environment& environment,
                          const SignalNames& names, v1::IdentifyResponse& response) {
  response.set_lags(result.lag_count);
  response.set_steps(result.step_count);
  response.add_regressors("1");
  for (int lag = 1; lag <= result.lag_count; ++lag) {
    for (const std::string& name : names) {
      response.add_regressors(fmt::format("{}(k-{})", name, lag));
    }
  }
  WriteMatrix(result.coefficients, response.mutable_coefficients());
  WriteMatrix(result.coefficient_std, response.mutable_coefficient_std());
  WriteVector(result.noise_std, response.mutable_noise_std());
  if (result.gains) {
    WriteMatrix(result.gains->values, response.mutable_steady_gains());
    WriteMatrix(result.gains->standard_errors, response.mutable_steady_gain_std());
  }
  const double sample_time = environment.has_sample_time() ? environment.sample_time() : 1;
  for (const double time_constant : result.time_constants) {
    response.add_time_constants(time_constant * sample_time);
  }
  if (result.fopdt) {
    WriteMatrix(sample_time * result.fopdt->dead_times, response.mutable_dead_times());
    WriteMatrix(sample_time * result.fopdt->time_constants, response.mutable_lag_times());
  }
  if (const auto& errors = result.validation_errors) {
    WriteVector(errors->one_step, response.mutable_one_step_error());
    WriteVector(errors->free_run, response.mutable_free_run_error());
    WriteVector(errors->persistence, response.mutable_repeat_last_error());
  }
}

// Whether the gain from this input to some output exceeds three standard errors.
bool HasSignificantGain(const control::SteadyStateGains& gains, Index input_index) {
  return (gains.values.col(input_index).array().abs() >
          3 * gains.standard_errors.col(input_index).array())
      .any();
}

void AddExcitationWarnings(const IdentificationResult& result, const SignalNames& names,
                           v1::IdentifyResponse& response) {
  const Index output_count = result.noise_std.size();
  for (Index input = 0; input < std::ssize(result.excitation); ++input) {
    const std::string& name = names[output_count + input];
    if (result.excitation[input] == control::InputExcitation::kConstant) {
      response.add_warnings(
          fmt::format("{} never varied, so the history does not determine its effect", name));
    } else if (result.excitation[input] == control::InputExcitation::kCollinear) {
      response.add_warnings(fmt::format(
          "{} is collinear with the other signals, as under a fixed controller, so the history "
          "does not determine its effect; excite it independently",
          name));
    } else if (result.gains && result.spectral_radius < 1 &&
               !HasSignificantGain(*result.gains, input)) {
      response.add_warnings(fmt::format(
          "the history does not determine the steady gain of {}; hold it at different levels for "
          "longer",
          name));
    }
  }
}

void AddModelWarnings(const IdentificationResult& result, const SignalNames& names,
                      v1::IdentifyResponse& response) {
  if (result.step_count < 3 * result.coefficients.cols()) {
    response.add_warnings(
        fmt::format("{} steps are too few to determine {} coefficients for each state",
                    result.step_count, result.coefficients.cols()));
  }
  if (result.outlier_step_count > 0) {
    response.add_warnings(fmt::format("{} steps with outliers were excluded from the fit",
                                      result.outlier_step_count));
  }
  if (!result.gains) {
    response.add_warnings("the plant integrates, so it has no steady gains");
  } else if (result.spectral_radius > 1) {
    response.add_warnings(
        fmt::format("the model is unstable (a pole of modulus {:.6g}), so it does not settle at "
                    "its steady gains, and a free run diverges",
                    result.spectral_radius));
  } else if (!result.time_constants.empty() && result.time_constants[0] > result.step_count) {
    response.add_warnings("the history is shorter than the slowest time constant");
  }
  const auto& errors = result.validation_errors;
  if (!errors) {
    response.add_warnings("the history is too short to hold half of it out for validation");
    return;
  }
  for (Index i = 0; i < result.noise_std.size() && result.spectral_radius < 1; ++i) {
    if (errors->free_run[i] > errors->output_std[i]) {
      response.add_warnings(fmt::format(
          "a fit to the first half simulates {} worse than its mean does in the second: the first "
          "half has too little excitation, the plant is not linear or has changed, or the log was "
          "interpolated",
          names[i]));
    }
  }
}

}  // namespace

absl::StatusOr<v1::IdentifyResponse> IdentifyModel(storage::Store& store,
                                                   const ValidatedEnvironment& environment,
                                                   const v1::IdentifyRequest& request) {
  const SignalNames names = ListSignalNames(environment.message);
  std::optional<int> lag_count;
  if (request.has_lags()) {
    const Index max_lag_count =
        std::clamp<Index>(kMaxCoefficientsPerOutput / std::ssize(names), 1, control::kMaxLagCount);
    if (request.lags() < 1 || request.lags() > max_lag_count) {
      return MakeInvalidArgumentError("lags is {}, but must be from 1 to {}", request.lags(),
                                      max_lag_count);
    }
    lag_count = static_cast<int>(request.lags());
  }
  FPD_RETURN_IF_ERROR(store.Flush());
  const std::vector<std::string> source_names(request.sources().begin(), request.sources().end());
  FPD_RETURN_IF_ERROR(CheckSourcesExist(store, environment, source_names));
  FPD_ASSIGN_OR_RETURN(
      const std::vector<control::Episode> history,
      ReadRecentEpisodes(store, environment, source_names, kMaxIdentificationSteps));
  FPD_ASSIGN_OR_RETURN(const IdentificationResult result,
                       control::IdentifyArxModel(environment.signals, history, lag_count));

  v1::IdentifyResponse response;
  WriteIdentifiedModel(result, environment.message, names, response);
  AddExcitationWarnings(result, names, response);
  AddModelWarnings(result, names, response);
  return response;
}

}  // namespace fpd::service
