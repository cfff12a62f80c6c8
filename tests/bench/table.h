// Timing and result-table helpers shared by all benchmarks.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string_view>
#include <vector>

namespace fpd::bench {

// Returns the wall-clock duration of `function()`.
template <typename Function>
double MeasureSeconds(Function&& function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Returns the order statistic at index floor(probability * (size - 1)). `samples` is not empty.
inline double ComputeSampleQuantile(std::vector<double> samples, double probability) {
  const auto position = samples.begin() + static_cast<int>(probability * (samples.size() - 1));
  std::ranges::nth_element(samples, position);
  return *position;
}

// Prints one Markdown table row. `value` and `baseline_value` are in `unit`. The printed ratio is
// value / baseline_value, and `target` is a bound on that ratio.
inline void PrintRow(std::string_view workload, double value, std::string_view baseline,
                     double baseline_value, std::string_view unit, std::string_view target = "") {
  fmt::print("| {} | {:.4g} {} | {} | {:.4g} {} | {:.3g} | {} |\n", workload, value, unit, baseline,
             baseline_value, unit, value / baseline_value, target);
  std::fflush(stdout);
}

}  // namespace fpd::bench
