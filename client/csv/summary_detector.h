// Detects an unlabeled summary row, which holds the sums or the means of the rows above it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "client/csv/splitter.h"

namespace fpd::csv {

class SummaryDetector {
 public:
  enum class Confidence { kNone, kPossible, kCertain };

  // The first `state_count` of `columns` hold measured states.
  SummaryDetector(const std::vector<size_t>& columns, size_t state_count);

  // `values` are one row's numbers in those columns, with NaN where missing.
  void AddValues(std::span<const double> values);
  // Records the number of decimal places. Call it for the rows shortly before a classified one.
  void RecordDecimalPlaces(const Row& row);

  // Tests whether every value is the sum or the mean of its column so far. A measurement can equal
  // the mean by chance, so kCertain also requires a value that is implausibly large or precise.
  // `lacks_first_number` is weak evidence: the first cell is empty, but its column is numeric.
  Confidence ClassifyRow(const Row& row, std::span<const double> values,
                         bool lacks_first_number) const;

 private:
  struct ColumnStatistics {
    size_t index = 0;
    int64_t count = 0;
    double sum = 0;
    double max_magnitude = 0;
    double last_value = 0;
    size_t max_decimal_count = 0;
  };

  std::vector<ColumnStatistics> columns_;
  size_t state_count_;
};

}  // namespace fpd::csv
