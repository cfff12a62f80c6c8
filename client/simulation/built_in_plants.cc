// docs/guides/simulate.md gives the signals and units, and client/examples has a spec for each.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "client/simulation/plant.h"

namespace fpd::simulation {
namespace {

Vector MakeVector(std::initializer_list<double> values) { return ConvertToVector(values); }

// The classical fourth-order Runge-Kutta method, with `substep_count` equal steps over `duration`.
Vector IntegrateRungeKutta(const std::function<Vector(const Vector&)>& derivative, Vector x,
                           double duration, int substep_count) {
  const double h = duration / substep_count;
  for (int substep = 0; substep < substep_count; ++substep) {
    const Vector k1 = derivative(x);
    const Vector k2 = derivative(x + h / 2 * k1);
    const Vector k3 = derivative(x + h / 2 * k2);
    const Vector k4 = derivative(x + h * k3);
    x += h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
  }
  return x;
}

// The equations of Gymnasium's Pendulum-v1. The angle is from upright.
Plant CreatePendulum() {
  constexpr double kSampleTime = 0.05;
  constexpr double kPi = std::numbers::pi;
  return {.nominal_action = MakeVector({0}),
          .compute_next_state =
              [](const Vector& x, const Vector& action) {
                const double acceleration =
                    15 * std::sin(x(0)) + 3 * std::clamp(action(0), -2.0, 2.0);
                const double rate = std::clamp(x(1) + kSampleTime * acceleration, -8.0, 8.0);
                return MakeVector({x(0) + kSampleTime * rate, rate});
              },
          .compute_outputs =
              [](const Vector& x) { return MakeVector({std::cos(x(0)), std::sin(x(0)), x(1)}); },
          .initial_state = MakeVector({kPi, 0}),
          .initial_state_min = MakeVector({-kPi, -1}),
          .initial_state_max = MakeVector({kPi, 1}),
          .pd_gain = MakeVector({0, 10, 2}).transpose()};
}

// The equations of Gymnasium's CartPole-v1, with any force up to 10 N.
Vector StepCartPole(const Vector& x, const Vector& action) {
  constexpr double kSampleTime = 0.02;
  constexpr double kGravity = 9.8;
  constexpr double kPoleMassFraction = 0.1 / 1.1;  // The total mass is 1.1 kg.
  constexpr double kHalfLength = 0.5;
  const double sin = std::sin(x(2));
  const double cos = std::cos(x(2));
  const double force_per_mass = std::clamp(action(0), -10.0, 10.0) / 1.1 +
                                kPoleMassFraction * kHalfLength * x(3) * x(3) * sin;
  const double angular_acceleration = (kGravity * sin - cos * force_per_mass) /
                                      (kHalfLength * (4.0 / 3 - kPoleMassFraction * cos * cos));
  return x + kSampleTime * MakeVector({x(1),
                                       force_per_mass - kPoleMassFraction * kHalfLength *
                                                            angular_acceleration * cos,
                                       x(3), angular_acceleration});
}

Plant CreateCartPole() {
  constexpr double kMaxAngle = 12 * std::numbers::pi / 180;
  return {.nominal_action = MakeVector({0}),
          .compute_next_state = StepCartPole,
          .is_failure_state =
              [](const Vector& x) { return std::abs(x(0)) > 2.4 || std::abs(x(2)) > kMaxAngle; },
          .initial_state = MakeVector({0, 0, 0.05, 0}),
          .initial_state_min = Vector::Constant(4, -0.05),
          .initial_state_max = Vector::Constant(4, 0.05),
          .pd_gain = MakeVector({-1, -2, -30, -5}).transpose()};
}

// A pump fills the upper tank, which drains into the lower, each by Torricelli's law. In cm and s.
Vector StepTanks(const Vector& levels, const Vector& action) {
  constexpr double kTankArea = 15.5;
  constexpr double kOutletArea = 0.178;
  constexpr double kTankHeight = 30;
  const double inflow = 4 * std::clamp(action(0), 0.0, 15.0);
  const auto derivative = [&](const Vector& h) {
    const Vector outflow = kOutletArea * (2 * 981 * h.cwiseMax(0)).cwiseSqrt();
    return MakeVector({(inflow - outflow(0)) / kTankArea, (outflow(0) - outflow(1)) / kTankArea});
  };
  return IntegrateRungeKutta(derivative, levels, 2, 4).cwiseMax(0).cwiseMin(kTankHeight);
}

Plant CreateTanks() {
  return {.nominal_action = MakeVector({7.5}),
          .compute_next_state = StepTanks,
          .process_noise_factor = MakeVector({0.02, 0.02}).asDiagonal(),
          .initial_state = MakeVector({3, 3}),
          .initial_state_min = MakeVector({1, 1}),
          .initial_state_max = MakeVector({28, 28}),
          .pd_gain = MakeVector({0.5, 1}).transpose()};
}

// An exothermic first-order reaction in a cooled, stirred tank. In mol/l, K and minutes. With the
// jacket at 300 K it has a cold steady state, a hot one, and an unstable one at 0.5 mol/l, 350 K.
Vector StepReactor(const Vector& state, const Vector& action) {
  constexpr double kHeatOfReaction = 5e4 / 239;  // In K per mol/l.
  constexpr double kHeatTransferRate = 5e4 / 23900;
  // Far above the trip temperature of 400 K. Beyond it the equations become stiff.
  constexpr double kMaxArrheniusTemperature = 450;
  const double jacket_temperature = std::clamp(action(0), 280.0, 320.0);
  const auto derivative = [&](const Vector& x) {
    const double reaction_rate =
        7.2e10 * std::exp(-8750 / std::min(x(1), kMaxArrheniusTemperature)) * x(0);
    return MakeVector(
        {1 - x(0) - reaction_rate, 350 - x(1) + kHeatOfReaction * reaction_rate +
                                       kHeatTransferRate * (jacket_temperature - x(1))});
  };
  return IntegrateRungeKutta(derivative, state, 0.05, 10);
}

Plant CreateReactor() {
  return {.nominal_action = MakeVector({300}),
          .compute_next_state = StepReactor,
          .is_failure_state = [](const Vector& x) { return x(1) > 400; },
          .process_noise_factor = MakeVector({0.0005, 0.05}).asDiagonal(),
          .initial_state = MakeVector({0.877, 324.5}),
          .initial_state_min = MakeVector({0.4, 320}),
          .initial_state_max = MakeVector({0.9, 342}),
          .pd_gain = MakeVector({80, 4}).transpose()};
}

}  // namespace

std::optional<Plant> CreateBuiltInPlant(std::string_view name) {
  if (name == "pendulum") return CreatePendulum();
  if (name == "tanks") return CreateTanks();
  if (name == "reactor") return CreateReactor();
  if (name == "cartpole") return CreateCartPole();
  return std::nullopt;
}

}  // namespace fpd::simulation
