#include "server/service/history/import.h"

#include <string>
#include <utility>
#include <vector>

#include "proto/support/status.h"
#include "server/service/history/log_cleaner.h"
#include "server/service/spec/bounds.h"
#include "server/service/spec/fields.h"
#include "storage/import.h"

namespace fpd::service {
namespace {

using RequestReader = std::function<absl::StatusOr<bool>(v1::ImportRequest&)>;

// Consumes the messages of one log. On return, `request` is the stream's last message or the next
// log's first.
absl::StatusOr<v1::ImportResponse> ImportLog(LogCleaner& cleaner, v1::ImportRequest& request,
                                             const RequestReader& read_next) {
  request.set_next_log(false);
  while (!request.next_log()) {
    FPD_RETURN_IF_ERROR(cleaner.AddRows(request.rows()));
    if (request.last()) break;
    FPD_ASSIGN_OR_RETURN(const bool has_next, read_next(request));
    if (!has_next) {
      return MakeAbortedError("the import ended before its `last` message, and stored nothing");
    }
  }
  return cleaner.FinishLog();
}

void WriteImportOutcome(const storage::Import::Outcome& outcome, v1::ImportResponse& summary) {
  summary.set_source(outcome.source);
  summary.set_duplicate(outcome.duplicate);
  if (outcome.duplicate) summary.set_rows_stored(0);
  if (outcome.replaced_row_count > 0) {
    summary.add_warnings(
        fmt::format("the log begins with the {} rows of this import, and replaces it",
                    outcome.replaced_row_count));
  }
}

v1::ImportResponse AggregateSummaries(const std::vector<v1::ImportResponse>& summaries) {
  v1::ImportResponse total;
  total.set_duplicate(true);
  for (const v1::ImportResponse& summary : summaries) {
    total.set_rows_read(total.rows_read() + summary.rows_read());
    total.set_rows_stored(total.rows_stored() + summary.rows_stored());
    total.set_episodes(total.episodes() + summary.episodes());
    total.set_gaps(total.gaps() + summary.gaps());
    total.set_missing(total.missing() + summary.missing());
    total.set_out_of_range(total.out_of_range() + summary.out_of_range());
    total.set_wild(total.wild() + summary.wild());
    total.set_duplicate(total.duplicate() && summary.duplicate());
    *total.add_logs() = summary;
  }
  return total;
}

}  // namespace

absl::StatusOr<v1::ImportResponse> ImportLogs(storage::Store& store,
                                              const ValidatedEnvironment& environment,
                                              v1::ImportRequest request,
                                              const RequestReader& read_next) {
  storage::Import import(store, environment.id, /*dry_run=*/request.preview());
  OverlapDetector overlap_detector(storage::History(store, environment.id), environment);
  const bool allow_resampling = request.resample();
  std::vector<v1::ImportResponse> summaries;
  while (summaries.empty() || request.next_log()) {
    if (summaries.size() == kMaxSources) {
      return MakeInvalidArgumentError("an import has at most {} logs", kMaxSources);
    }
    const std::string name = request.name().empty() ? "import" : request.name();
    FPD_RETURN_IF_ERROR(CheckName(name, "name"));
    FPD_RETURN_IF_ERROR(import.StartLog(name));
    overlap_detector.StartLog(name);
    LogCleaner cleaner(environment, allow_resampling, import, overlap_detector);
    absl::StatusOr<v1::ImportResponse> summary = ImportLog(cleaner, request, read_next);
    if (!summary.ok()) {
      return absl::Status(summary.status().code(), name + ": " + GetErrorMessage(summary.status()));
    }
    summaries.push_back(*std::move(summary));
  }
  FPD_ASSIGN_OR_RETURN(const std::vector<storage::Import::Outcome> outcomes, import.Commit());
  for (size_t i = 0; i < summaries.size(); ++i) WriteImportOutcome(outcomes[i], summaries[i]);
  return summaries.size() == 1 ? summaries.front() : AggregateSummaries(summaries);
}

}  // namespace fpd::service
