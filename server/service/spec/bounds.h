// The limits on input, which docs/reference/specs.md lists. The limit on lags is
// control::kMaxLagCount.
#pragma once

#include <cstddef>

namespace fpd::service {

// Applies to the outputs, and to a model's state including its lags and delayed actions.
inline constexpr int kMaxStates = 500;
inline constexpr int kMaxActions = 200;
inline constexpr int kMaxDisturbances = 100;
inline constexpr int kMaxChoices = 1024;
inline constexpr int kMaxHorizon = 10'000;
inline constexpr int kMaxPreviewSteps = 2'000;
inline constexpr int kMaxSources = 1'000;
inline constexpr int kMaxParents = 1'000;
inline constexpr int kMaxMergedValues = 10'000'000;
inline constexpr size_t kMaxNameBytes = 128;
inline constexpr size_t kMaxEnvironmentNameBytes = 64;
inline constexpr size_t kMaxDescriptionBytes = 4096;
// Squares and products of numbers of this magnitude are still finite.
inline constexpr double kMaxMagnitude = 1e100;

inline constexpr int kMaxStepsPerRequest = 10'000;
inline constexpr int kMaxRuleValuesPerResponse = 6'000'000;
inline constexpr size_t kMaxSessionsPerStream = 100'000;
inline constexpr int kPageSize = 200;

}  // namespace fpd::service
