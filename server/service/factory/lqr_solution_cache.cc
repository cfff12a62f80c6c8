#include "server/service/factory/lqr_solution_cache.h"

#include <cstddef>
#include <utility>

#include "proto/support/status.h"

namespace fpd::service {

absl::StatusOr<std::shared_ptr<const control::LqrSolution>> LqrSolutionCache::FindOrSolve(
    control::LqrProblem problem) {
  constexpr size_t kMaxEntryCount = 64;
  if (auto cached = FindSolution(problem)) return cached;
  FPD_ASSIGN_OR_RETURN(control::LqrSolution solved, control::SolveLqr(std::move(problem)));
  auto solution = std::make_shared<const control::LqrSolution>(std::move(solved));
  const std::scoped_lock lock(mutex_);
  solutions_.emplace_front(solution);
  if (solutions_.size() > kMaxEntryCount) solutions_.pop_back();
  return solution;
}

std::shared_ptr<const control::LqrSolution> LqrSolutionCache::FindSolution(
    const control::LqrProblem& problem) {
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : solutions_) {
    auto solution = entry.lock();
    if (solution && solution->problem == problem) return solution;
  }
  return nullptr;
}

}  // namespace fpd::service
