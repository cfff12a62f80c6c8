// Random variates that are the same in every build, unlike those of std::normal_distribution.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

namespace fpd::control {

// The Box-Muller transform. Maps independent uniform variates, `radius_uniform` in (0, 1] and
// `angle_uniform` in [0, 1], to two independent standard normal variates: (r cos θ, r sin θ).
inline std::array<double, 2> TransformBoxMuller(double radius_uniform, double angle_uniform) {
  const double radius = std::sqrt(-2 * std::log(radius_uniform));
  const double angle = 2 * std::numbers::pi * angle_uniform;
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

}  // namespace fpd::control
