// A streaming CSV reader that infers the dialect. docs/guides/history.md lists the accepted
// formats.
//
// The reader only converts text to rows, in bounded memory. The server validates them: it finds the
// gaps, and ends an episode at each value that is NaN.
#pragma once

#include <absl/status/statusor.h>

#include <istream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/csv/input_buffer.h"
#include "client/csv/layout.h"
#include "client/csv/numbers.h"
#include "client/csv/row_validator.h"
#include "client/csv/summary_detector.h"
#include "client/csv/times.h"
#include "fpd/v1/environment.pb.h"
#include "fpd/v1/history.pb.h"

namespace fpd::csv {

struct ReadOptions {
  ColumnChoices columns;
  std::string encoding;
  char decimal_mark = 0;  // If 0, it is inferred from the numbers.
  DateOrder date_order = DateOrder::kUnknown;
  std::optional<double> time_unit;  // In seconds. If absent, it is inferred from the log.
};

// An error message gives the line and the column, and is worded to follow the file's name.
class Reader {
 public:
  // The stream must outlive the reader.
  static absl::StatusOr<Reader> Open(std::istream& stream, const v1::Environment& environment,
                                     const ReadOptions& options);

  // Replaces `rows` with the next batch, of about 512 KiB. Returns false at the end of the log.
  absl::StatusOr<bool> ReadBatch(v1::Rows& rows);

  const Layout& layout() const { return layout_; }
  int64_t bytes_read() const { return input_.bytes_read(); }
  // Returns messages for the user, which are complete once all rows are read. If the log is
  // `resampled`, its step numbers differ from its row numbers, so the messages refer to times.
  std::vector<std::string> GetNotes(bool resampled = false) const;

 private:
  // The rows that were kept despite the same suspected defect.
  struct Warning {
    int64_t first_line = 0;
    int64_t first_step = 0;
    int64_t row_count = 0;
  };

  Reader(InputBuffer input, const Sample& sample, Layout layout, const v1::Environment& environment,
         const ReadOptions& options);

  void InferFormats();
  bool IsComment() const;
  // Returns up to `max_row_count` of the following rows that have a numeric cell.
  std::vector<Row> PeekNumericRows(size_t max_row_count) const;
  bool IsLabeledSummary() const;
  bool IsValidDataRow() const;
  absl::Status CheckRepeatedHeader() const;
  void DropRow();
  void RecordWarning(std::string_view defect);
  void CheckUnlabeledSummary();
  absl::Status ParseSignalValues();
  absl::Status AppendRow(v1::Rows& rows);
  absl::Status AppendLabels(v1::Rows& rows);
  absl::StatusOr<double> ParseTime();
  absl::Status CheckEverySignalHasValues() const;
  absl::Status AddLocation(size_t column, const absl::Status& status) const;

  InputBuffer input_;
  char separator_;
  Layout layout_;
  size_t state_count_;
  size_t disturbance_count_;
  RowValidator validator_;
  SummaryDetector summary_detector_;
  NumberReader numbers_;
  TimeReader times_;

  Row row_;
  std::vector<double> values_;  // The signal values of `row_`.
  int64_t line_number_;
  int64_t row_count_ = 0;
  std::string first_cell_;  // Of the first data row.
  std::string episode_label_;
  int64_t episode_ = 0;
  std::string timestamp_buffer_;
  std::vector<int64_t> missing_counts_;  // Per signal, the number of rows without a value.
  int64_t pending_empty_row_count_ = 0;  // Since the last non-empty row.
  int64_t interior_empty_row_count_ = 0;
  int64_t dropped_row_count_ = 0;
  int64_t first_dropped_line_ = 0;
  bool has_summary_started_ = false;
  std::map<std::string_view, Warning> warnings_;  // Keyed by the defect's description, a literal.
};

}  // namespace fpd::csv
