// Rows of one session or import, sorted by step number and stored by column.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fpd::storage {

// A row-major table with `width` values per row.
struct Table {
  size_t width = 0;
  std::vector<double> values;

  std::span<const double> operator[](size_t row) const {
    return std::span(values).subspan(row * width, width);
  }
};

// The bits of Block::flags. The step's v1::Status occupies the bits from kStatusShift up.
enum StepFlag : int64_t {
  kManual = 1,
  kSetpointOverride = 2,
  kDoNotLearn = 4,
  kFaulty = 8,
  kNoApplied = 16,
  kNoSetpoint = 32,
};
inline constexpr int kStatusShift = 8;

struct Block {
  std::vector<int64_t> steps;
  std::vector<int64_t> episodes;
  std::vector<int64_t> flags;
  std::vector<int64_t> write_times_ms;  // When each row was stored, since the Unix epoch.
  std::vector<double> times;            // NaN in an import without a time column.
  Table states;
  Table disturbances;
  // A session stores the action applied before each observation, and an import the one after it.
  Table actions;

  // The remaining columns are empty in an import.
  Table advised;
  Table setpoints;
  std::vector<int64_t> ideal_indices;  // Into `ideal_names`.
  std::vector<int64_t> ideal_versions;
  // The preview of row i is previews[preview_ends[i - 1], preview_ends[i]).
  std::vector<int64_t> preview_ends;
  std::vector<double> previews;
  std::vector<std::string> ideal_names;

  size_t size() const { return steps.size(); }
  bool is_session() const { return !ideal_indices.empty(); }
  // Whether `row` is the step that follows row - 1 in the same episode.
  bool IsConsecutive(size_t row) const {
    return row > 0 && episodes[row] == episodes[row - 1] && steps[row] == steps[row - 1] + 1;
  }
  // Returns the first row whose step number is at least `step`, or size().
  size_t FindRow(int64_t step) const;
  std::span<const double> GetPreview(size_t row) const;
  // Returns the index of `name` in `ideal_names`, and appends the name if it is new.
  int64_t InternIdealName(std::string_view name);
  // Whether the rows of `other` have the same columns, and so can be appended.
  bool IsCompatible(const Block& other) const;
  // Removes all rows and keeps the capacity.
  void Clear();
  // Appends rows [begin, end) of a compatible block.
  void AppendRows(const Block& other, size_t begin, size_t end);
};

}  // namespace fpd::storage
