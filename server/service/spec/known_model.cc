#include "server/service/spec/known_model.h"

#include "proto/support/status.h"
#include "server/service/spec/bounds.h"
#include "server/service/spec/fields.h"

namespace fpd::service {
namespace {

absl::StatusOr<control::LinearModel> ToLinearModel(const v1::Model& message,
                                                   const control::SignalDimensions& signals,
                                                   Index state_count) {
  control::LinearModel model{.E = Matrix::Zero(state_count, signals.disturbance_count),
                             .constant = Vector::Zero(state_count),
                             .C = Matrix::Identity(signals.output_count, state_count),
                             .noise = Matrix::Zero(state_count, state_count)};
  FPD_ASSIGN_OR_RETURN(model.A,
                       ToMatrix(message.a(), state_count, state_count, "environment.model.A"));
  FPD_ASSIGN_OR_RETURN(
      model.B, ToMatrix(message.b(), state_count, signals.action_count, "environment.model.B"));
  if (message.has_c()) {
    FPD_ASSIGN_OR_RETURN(
        model.C, ToMatrix(message.c(), signals.output_count, state_count, "environment.model.C"));
  }
  if (message.has_e()) {
    FPD_ASSIGN_OR_RETURN(model.E, ToMatrix(message.e(), state_count, signals.disturbance_count,
                                           "environment.model.E"));
  }
  if (!message.constant().empty()) {
    FPD_RETURN_IF_ERROR(
        CheckVector(message.constant(), state_count, "state", "environment.model.constant"));
    model.constant = ViewAsVector(message.constant());
  }
  if (message.has_noise()) {
    FPD_ASSIGN_OR_RETURN(model.noise,
                         ToCovariance(message.noise(), state_count, "environment.model.noise"));
  }
  return model;
}

}  // namespace

absl::StatusOr<control::KnownModel> ToKnownModel(const v1::Environment& environment,
                                                 const control::SignalDimensions& signals) {
  const v1::Model& message = environment.model();
  if (message.a().values().empty() || message.b().values().empty()) {
    return MakeInvalidArgumentError("environment.model: needs both A and B");
  }
  const Index state_count = message.has_c() ? message.a().rows() : signals.output_count;
  const Index augmented_state_count = state_count + Index{message.delay()} * signals.action_count;
  if (augmented_state_count > kMaxStates) {
    return MakeInvalidArgumentError(
        "environment.model: has {} states with its delay, beyond the limit of {}",
        augmented_state_count, kMaxStates);
  }

  control::KnownModel model{
      .has_hidden_state = message.has_c() || message.has_measurement_noise(),
      .measurement_noise = Matrix::Zero(signals.output_count, signals.output_count),
      .delay = static_cast<int>(message.delay())};
  FPD_ASSIGN_OR_RETURN(model.equations, ToLinearModel(message, signals, state_count));
  if (!message.has_c()) {
    model.equations.state_names.assign(environment.states().begin(), environment.states().end());
  }
  if (message.has_measurement_noise()) {
    FPD_ASSIGN_OR_RETURN(model.measurement_noise,
                         ToCovariance(message.measurement_noise(), signals.output_count,
                                      "environment.model.measurement_noise"));
  }
  if (message.continuous()) {
    if (!environment.has_sample_time()) {
      return MakeInvalidArgumentError(
          "environment.model.continuous: needs environment.sample_time");
    }
    model.continuous_sample_time = environment.sample_time();
  }
  return model;
}

}  // namespace fpd::service
