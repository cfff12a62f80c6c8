#include "client/demo/experiment_setup.h"

#include "client/simulation/steady_state.h"
#include "proto/support/status.h"

namespace fpd::demo {

absl::StatusOr<ExperimentSetup> ExperimentSetup::ApplySpec(const Client& client,
                                                           const std::string& spec_text) {
  v1::ApplyRequest request;
  FPD_ASSIGN_OR_RETURN(*request.mutable_spec(), client.ReadSpec(spec_text));
  FPD_ASSIGN_OR_RETURN(const auto applied,
                       client.Call(&v1::EnvironmentService::Stub::Apply, request));
  FPD_ASSIGN_OR_RETURN(const auto model, simulation::ConvertModel(applied.environment()));
  FPD_ASSIGN_OR_RETURN(const auto ideal,
                       simulation::ConvertIdeal(applied.ideal(), applied.environment()));
  const simulation::Plant plant = simulation::CreateLinearPlant(model, /*disturbances=*/{});
  return ExperimentSetup{request.spec(), model.equations, plant,
                         simulation::ResolveIdealMeans(ideal, plant)};
}

absl::StatusOr<v1::Spec> ExperimentSetup::ApplySpecWithoutModel(const Client& client,
                                                                const std::string& name) const {
  v1::ApplyRequest request;
  *request.mutable_spec() = spec;
  request.mutable_spec()->clear_session();
  request.mutable_spec()->mutable_environment()->set_name(name);
  request.mutable_spec()->mutable_environment()->clear_model();
  FPD_RETURN_IF_ERROR(client.Call(&v1::EnvironmentService::Stub::Apply, request).status());
  return request.spec();
}

v1::SessionOptions MakeEphemeralOptions(v1::Strategy strategy, v1::Action action,
                                        std::uint64_t seed) {
  v1::SessionOptions options;
  options.set_strategy(strategy);
  options.set_action(action);
  options.set_seed(seed);
  options.set_scratch(true);
  return options;
}

}  // namespace fpd::demo
