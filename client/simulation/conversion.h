// Converts the API's numbers and ideals to the matrix types of the control core.
#pragma once

#include <absl/status/statusor.h>
#include <absl/types/span.h>

#include "fpd/v1/environment.pb.h"
#include "fpd/v1/ideal.pb.h"
#include "server/control/math/types.h"
#include "server/control/model/linear_model.h"
#include "server/control/problem/ideal.h"

namespace fpd::simulation {

using control::Ideal;
using control::Index;
using control::LinearModel;
using control::Matrix;
using control::Vector;

Vector ConvertToVector(absl::Span<const double> values);
// `values` is in row-major order, and its size is a multiple of `row_count`.
Matrix ConvertToMatrix(absl::Span<const double> values, Index row_count);

// Validates `ideal` as the server does, and returns it in the signal order of `environment`.
absl::StatusOr<Ideal> ConvertIdeal(const v1::Ideal& ideal, const v1::Environment& environment);

// An environment's model in discrete time.
struct PlantModel {
  LinearModel equations;           // Without the delay.
  bool has_output_matrix = false;  // If false, C is the identity.
  // Square roots of the noise covariances; empty if the spec does not give them.
  Matrix process_noise_factor;
  Matrix measurement_noise_factor;
  int delay = 0;
};
// Validates `environment`, which must have a model, as the server does.
absl::StatusOr<PlantModel> ConvertModel(const v1::Environment& environment);

}  // namespace fpd::simulation
