// Evaluates the stage cost of a session's stored steps, each under the ideal that it used.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "server/control/math/types.h"
#include "server/control/problem/divergence.h"
#include "server/service/catalog/catalog.h"
#include "storage/format/block.h"

namespace fpd::service {

// The two terms of control::Divergence. A term is NaN if the stored steps do not determine it.
struct StepCost {
  double state = std::numeric_limits<double>::quiet_NaN();
  double action = std::numeric_limits<double>::quiet_NaN();
};

class CostEvaluator {
 public:
  CostEvaluator(Catalog& catalog, const ValidatedEnvironment& environment);

  // Selects the ideal of `row`. Call it for each row, before the other methods.
  void SelectIdeal(const storage::Block& block, size_t row);

  // Whether the ideal has a positive precision for this output; true if the ideal was deleted.
  bool IsOutputWeighted(size_t output_index) const;

  // Returns the cost of the row's outputs and of the action that led to them. `is_consecutive` is
  // true if `row` is the step after `row - 1` in one episode; a term that needs that step is
  // otherwise NaN. So is the action's term if the session computed the ideal action mean, which is
  // not stored.
  StepCost EvaluateStep(const storage::Block& block, size_t row, bool is_consecutive);

 private:
  Catalog& catalog_;
  const ValidatedEnvironment& environment_;
  const bool is_origin_equilibrium_;  // In the model, zero action holds the outputs at zero.

  std::string ideal_name_;
  int64_t ideal_version_ = 0;
  IdealPtr ideal_;  // Null if it was deleted.
  std::optional<control::Divergence> divergence_;
  bool has_state_feedback_ = false;
  bool has_action_feedback_ = false;

  // Scratch storage.
  control::Vector previous_output_error_;
  control::Vector output_error_;
  control::Vector action_error_;
};

}  // namespace fpd::service
