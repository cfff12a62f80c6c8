#include "server/control/planning/linear/horizon_check.h"

#include <fmt/core.h>

#include <string_view>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"

namespace fpd::control {
namespace {

// A pole on the unit circle is acceptable if the cost does not observe it: a finite horizon is the
// way to leave an unweighted integrator uncontrolled.
bool IsStabilizing(const LqrSolution& solution) {
  if (IsStable(solution.closed_loop)) return true;
  if (!IsStable((1 - 1e-5) * solution.closed_loop)) return false;
  Matrix power = solution.closed_loop;
  for (int squaring = 0; squaring < 30; ++squaring) {
    const Matrix remaining_value = ApplyCongruence(power.transpose(), solution.value_hessian);
    if (remaining_value.trace() <= 1e-12 * solution.value_hessian.trace()) return true;
    power = Multiply(power, power);
  }
  return false;
}

}  // namespace

HorizonDiagnosis CheckHorizon(const LqrSolution& solution) {
  if (solution.is_stationary()) return {};
  constexpr std::string_view kNoEffect = "no action affects a weighted state within the horizon";
  const bool has_no_feedback = !solution.value_hessian.isZero(0) &&
                               Multiply(solution.value_hessian, solution.problem.model.B).isZero(0);
  const std::string remedy =
      fmt::format("set session.horizon above {}, or omit it", solution.stage_count());
  if (!IsStabilizing(solution)) {
    return {DecisionStatus::kUnstable,
            fmt::format("the rule does not stabilize the model: a pole has magnitude {:.4g}{}; {}",
                        ComputeSpectralRadius(solution.closed_loop),
                        has_no_feedback ? fmt::format(", and {}", kNoEffect) : "", remedy)};
  }
  if (!has_no_feedback) return {};
  return {DecisionStatus::kShortHorizon,
          fmt::format("{}, so the rule has no feedback; {}", kNoEffect, remedy)};
}

}  // namespace fpd::control
