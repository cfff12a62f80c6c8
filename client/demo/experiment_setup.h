// The preparation that both experiments share.
#pragma once

#include <cstdint>
#include <string>

#include "client/simulation/plant.h"
#include "fpd/client.h"

namespace fpd::demo {

// A spec that has been applied on the server, with its model as the simulated plant.
struct ExperimentSetup {
  static absl::StatusOr<ExperimentSetup> ApplySpec(const Client& client,
                                                   const std::string& spec_text);

  // Creates the environment `name`: a copy of the spec's, without a model or history.
  absl::StatusOr<v1::Spec> ApplySpecWithoutModel(const Client& client,
                                                 const std::string& name) const;

  v1::Spec spec;
  simulation::LinearModel model;
  simulation::Plant plant;
  simulation::Ideal ideal;  // With both means.
};

// Returns the options of a session that stores nothing.
v1::SessionOptions MakeEphemeralOptions(v1::Strategy strategy, v1::Action action,
                                        std::uint64_t seed);

}  // namespace fpd::demo
