#include "client/simulation/conversion.h"

#include <utility>

#include "client/simulation/random.h"
#include "proto/support/status.h"
#include "server/control/model/known_model.h"
#include "server/service/spec/ideal.h"
#include "server/service/spec/validated_environment.h"

namespace fpd::simulation {
namespace {

// `covariance` is the validated form of `noise`.
Matrix FactorNoise(const v1::Spread& noise, const Matrix& covariance) {
  // A precision that is absent, or is given by its diagonal, has fewer values.
  if (noise.precision().values_size() != covariance.size()) return FactorCovariance(covariance);
  return FactorInversePrecision(ConvertToMatrix(noise.precision().values(), covariance.rows()));
}

}  // namespace

Vector ConvertToVector(absl::Span<const double> values) {
  return Eigen::Map<const Vector>(values.data(), std::ssize(values));
}

Matrix ConvertToMatrix(absl::Span<const double> values, Index row_count) {
  return Eigen::Map<const control::RowMatrix>(values.data(), row_count,
                                              std::ssize(values) / row_count);
}

absl::StatusOr<Ideal> ConvertIdeal(const v1::Ideal& ideal, const v1::Environment& environment) {
  FPD_ASSIGN_OR_RETURN(const auto validated_environment, service::ValidateEnvironment(environment));
  FPD_ASSIGN_OR_RETURN(auto validated_ideal, service::ValidateIdeal(ideal, validated_environment));
  return std::move(validated_ideal.distribution);
}

absl::StatusOr<PlantModel> ConvertModel(const v1::Environment& environment) {
  FPD_ASSIGN_OR_RETURN(const auto validated, service::ValidateEnvironment(environment));
  const control::KnownModel& known_model = validated.model.value();
  PlantModel model{.has_output_matrix = environment.model().has_c(), .delay = known_model.delay};
  FPD_ASSIGN_OR_RETURN(model.equations, control::DiscretizeModel(known_model));
  if (environment.model().has_noise()) {
    model.process_noise_factor = FactorNoise(environment.model().noise(), model.equations.noise);
  }
  if (environment.model().has_measurement_noise()) {
    model.measurement_noise_factor =
        FactorNoise(environment.model().measurement_noise(), known_model.measurement_noise);
  }
  return model;
}

}  // namespace fpd::simulation
