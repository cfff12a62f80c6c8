// Lets `exact` sessions with the same model, ideal and horizon share one LQR solution. A fleet of
// identical plants then solves one Riccati equation, and reads one copy from the CPU cache.
#pragma once

#include <absl/status/statusor.h>

#include <deque>
#include <memory>
#include <mutex>

#include "server/control/planning/linear/lqr_solution.h"

namespace fpd::service {

// Thread-safe. It holds only weak references to the solutions.
class LqrSolutionCache {
 public:
  // Has the signature of a control::LqrSolver.
  absl::StatusOr<std::shared_ptr<const control::LqrSolution>> FindOrSolve(
      control::LqrProblem problem);

 private:
  std::shared_ptr<const control::LqrSolution> FindSolution(const control::LqrProblem& problem);

  std::mutex mutex_;
  std::deque<std::weak_ptr<const control::LqrSolution>> solutions_;  // Newest first.
};

}  // namespace fpd::service
