#include "client/csv/summary_detector.h"

#include <algorithm>
#include <cmath>

#include "client/csv/numbers.h"

namespace fpd::csv {

SummaryDetector::SummaryDetector(const std::vector<size_t>& columns, size_t state_count)
    : state_count_(state_count) {
  for (const size_t index : columns) columns_.push_back({.index = index});
}

void SummaryDetector::AddValues(std::span<const double> values) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    ColumnStatistics& column = columns_[i];
    ++column.count;
    column.sum += values[i];
    column.max_magnitude = std::max(column.max_magnitude, std::abs(values[i]));
    column.last_value = values[i];
  }
}

void SummaryDetector::RecordDecimalPlaces(const Row& row) {
  for (ColumnStatistics& column : columns_) {
    column.max_decimal_count =
        std::max(column.max_decimal_count, CountDecimalPlaces(row[column.index]));
  }
}

SummaryDetector::Confidence SummaryDetector::ClassifyRow(const Row& row,
                                                         std::span<const double> values,
                                                         bool lacks_first_number) const {
  constexpr int64_t kMinRowCount = 4;
  bool is_possible = false;
  bool is_certain = false;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ColumnStatistics& column = columns_[i];
    const double value = values[i];
    if (std::isnan(value)) continue;
    if (column.count < kMinRowCount) return Confidence::kNone;
    const size_t decimal_count = CountDecimalPlaces(row[column.index]);
    const double rounding_error = 0.5 * std::pow(0.1, decimal_count) + 1e-12 * column.max_magnitude;
    const double mean = column.sum / static_cast<double>(column.count);
    // The tolerance allows for a spreadsheet that sums exact values and saves rounded ones.
    const bool is_sum = std::abs(value - column.sum) <= 1e-3 * std::abs(column.sum);
    const bool is_mean = std::abs(value - mean) <= rounding_error;
    if (!is_sum && !is_mean) return Confidence::kNone;
    if (value == column.last_value) continue;
    // A signal that doubles at each step also equals the sum of its past, hence the factor above 2.
    const bool is_too_large = is_sum && std::abs(value) > 2.5 * column.max_magnitude;
    const bool is_too_precise = is_mean && rounding_error < 0.1 * std::abs(mean) &&
                                (decimal_count > column.max_decimal_count ||
                                 std::abs(value - column.last_value) > 1e6 * rounding_error);
    is_possible |= lacks_first_number || is_too_large || is_too_precise;
    // An action can jump to any value, so only states count as too large. A measurement halfway
    // between two others has one more decimal place, so 4 more are required.
    is_certain |=
        (is_too_large && i < state_count_ && std::abs(value) > 10 * column.max_magnitude) ||
        (is_too_precise && decimal_count >= column.max_decimal_count + 4);
  }
  if (is_certain) return Confidence::kCertain;
  return is_possible ? Confidence::kPossible : Confidence::kNone;
}

}  // namespace fpd::csv
