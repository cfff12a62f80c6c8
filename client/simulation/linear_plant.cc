#include "client/simulation/plant.h"

namespace fpd::simulation {

Plant CreateLinearPlant(const PlantModel& model, const Vector& disturbances) {
  const LinearModel& equations = model.equations;
  const Index state_size = equations.A.rows();
  const Index action_count = equations.B.cols();
  Plant plant{.nominal_action = Vector::Zero(action_count),
              .process_noise_factor = model.process_noise_factor,
              .measurement_noise_factor = model.measurement_noise_factor,
              .delay = model.delay,
              .disturbances = disturbances,
              .initial_state = Vector::Zero(state_size),
              .initial_state_min = Vector::Zero(state_size),
              .initial_state_max = Vector::Zero(state_size)};

  // Maps (state, action, 1) to the next state.
  Matrix transition(state_size, state_size + action_count + 1);
  transition << equations.A, equations.B, equations.constant + Vector(equations.E * disturbances);
  plant.compute_next_state = [transition](const Vector& state, const Vector& action) {
    Vector input(transition.cols());
    input << state, action, 1;
    return Vector(transition * input);
  };
  if (model.has_output_matrix) {
    plant.compute_outputs = [C = equations.C](const Vector& state) { return Vector(C * state); };
  }
  return plant;
}

}  // namespace fpd::simulation
