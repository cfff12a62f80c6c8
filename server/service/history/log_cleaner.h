// Splits the rows of one imported log into episodes that contain only valid transitions.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "fpd/v1/history.pb.h"
#include "server/service/history/outlier_detector.h"
#include "server/service/history/overlap_detector.h"
#include "server/service/history/resampler.h"
#include "server/service/history/sampling_pattern.h"
#include "server/service/spec/validated_environment.h"
#include "storage/import.h"

namespace fpd::service {

// A row with a missing or out-of-range measurement is dropped. A row that lacks only its action is
// stored as the last of its episode. Both end the episode, as does a gap in time or step numbers.
class LogCleaner {
 public:
  // The caller has called StartLog on `import` and on `overlap_detector`.
  LogCleaner(const ValidatedEnvironment& environment, bool allow_resampling,
             storage::Import& import, OverlapDetector& overlap_detector);
  LogCleaner(const LogCleaner&) = delete;

  absl::Status AddRows(const v1::Rows& rows);
  // Returns the summary, without the fields that the store determines. Fails if the log has no
  // transition.
  absl::StatusOr<v1::ImportResponse> FinishLog();

 private:
  absl::Status CheckColumnSizes(const v1::Rows& rows);
  absl::Status CleanInitialRows();
  absl::Status CleanRows(const v1::Rows& rows);
  // Returns whether the row is valid, and counts the cause in `summary_` if it is not.
  bool ValidateRow(const LogRow& row);
  void EndEpisode();
  void BufferRow(const LogRow& row);
  absl::Status FlushRows();
  absl::Status ExcludeOutliers();

  const ValidatedEnvironment& environment_;
  const bool allow_resampling_;
  storage::Import& import_;
  OverlapDetector& overlap_detector_;
  v1::ImportResponse summary_;

  std::optional<int> optional_column_mask_;  // The optional columns that the first rows had.
  v1::Rows initial_rows_;                    // Buffered until `sampling_pattern_` is known.
  std::optional<SamplingPattern> sampling_pattern_;
  std::optional<Resampler> resampler_;

  // The previous row of the log, before resampling.
  struct {
    bool is_valid = false;
    bool has_action = false;
    int64_t episode = 0;
    double step = 0;
    double time = 0;
  } previous_row_;
  bool is_episode_open_ = false;

  storage::Block buffered_rows_;
  std::vector<storage::StepRange> excluded_ranges_;
  OutlierDetector outlier_detector_;
};

}  // namespace fpd::service
