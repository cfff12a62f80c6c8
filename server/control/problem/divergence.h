// FPD's stage cost: the negative log-density of the ideal at one transition, up to a constant.
#pragma once

#include <array>

#include "server/control/math/types.h"
#include "server/control/problem/ideal.h"

namespace fpd::control {

// With outputs y, action a, next outputs y', setpoints r and r', and ideal action mean ā, the term
// ½ e'weight e  of the residual  e = output (y - r) + action (a - ā) + next_output (y' - r').
struct DivergenceTerm {
  // The arguments are y - r, a - ā and y' - r'. An empty one counts as zero.
  double EvaluateCost(const ConstVectorRef& output_error, const ConstVectorRef& action_error,
                      const ConstVectorRef& next_output_error) const;

  Matrix weight;
  Matrix output;
  Matrix action;
  Matrix next_output;
};

// The only definition of the stage cost. Planners derive their quadratic and least-squares forms
// from these terms, and the dashboard and the simulator evaluate them on recorded steps.
struct Divergence {
  explicit Divergence(const Ideal& ideal);

  std::array<const DivergenceTerm*, 2> terms() const { return {&state, &action}; }
  // The sum of both terms.
  double EvaluateCost(const ConstVectorRef& output_error, const ConstVectorRef& action_error,
                      const ConstVectorRef& next_output_error) const;
  // Returns an equivalent single term whose weight is the identity, and is left empty.
  DivergenceTerm WhitenTerms() const;

  DivergenceTerm state;   // e = (y' - r') - ideal.state.feedback (y - r)
  DivergenceTerm action;  // e = (a - ā) - ideal.action.feedback (y - r)
};

}  // namespace fpd::control
