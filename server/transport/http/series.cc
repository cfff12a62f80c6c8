#include "server/transport/http/series.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <limits>
#include <vector>

#include "proto/text/write.h"
#include "server/service/evaluation/cost_evaluator.h"
#include "server/transport/http/sources.h"

namespace fpd::http {
namespace {

constexpr size_t kSignalsPerPage = 8;
constexpr size_t kMaxBins = 2048;
constexpr std::chrono::milliseconds kMaxScanTime{100};
// Spans several chunks, because each read decodes the last chunk of the previous read again.
constexpr int64_t kValuesPerRead = 1 << 16;

struct Summary {
  void AddValue(double value) {
    if (std::isnan(value)) return;
    ++count;
    sum += value;
    min = std::min(min, value);
    max = std::max(max, value);
  }

  double count = 0;
  double sum = 0;
  double min = std::numeric_limits<double>::infinity();
  double max = -min;
};
using Summaries = std::array<Summary, kSignalsPerPage>;

struct Bin {
  int64_t step = 0;
  int64_t row_count = 0;
  double time = NAN;  // Unix time of the first step, in seconds.
  std::array<int64_t, v1::Status_ARRAYSIZE> status_counts = {};
  Summaries states, disturbances, applied, setpoints, advised, costs;
};

// A plant's clock may have any epoch, so it is taken as Unix time only within 2000 to 2100.
// Otherwise a session uses the row's write time.
double GetUnixTimestamp(const storage::Block& block, size_t row) {
  constexpr double kYear2000 = 946'684'800;
  constexpr double kYear2100 = 4'102'444'800;
  const double time = block.times[row];
  if (time >= kYear2000 && time < kYear2100) return time;
  return block.is_session() ? block.write_times_ms[row] / 1e3 : NAN;
}

class StepAggregator {
 public:
  StepAggregator(service::Catalog& catalog, const service::ValidatedEnvironment& environment,
                 int64_t width, size_t page)
      : signals_(environment.signals),
        cost_evaluator_(catalog, environment),
        width_(width),
        page_(page) {}

  bool is_full() const { return bins_.size() >= kMaxBins; }

  // Rows must be added in step order. Row `row` - 1 is read but not added.
  void AddRow(const storage::Block& block, size_t row) {
    const int64_t step = block.steps[row];
    const bool is_consecutive = block.IsConsecutive(row);
    // In a session, the action applied after a step is stored in the next step's row.
    if (block.is_session() && is_consecutive) {
      AddSignals(GetOrCreateBin(step - 1).applied, block.actions[row]);
    }

    Bin& bin = GetOrCreateBin(step);
    AddSignals(bin.states, block.states[row]);
    AddSignals(bin.disturbances, block.disturbances[row]);
    if (block.is_session()) {
      AddDecision(block, row, is_consecutive, bin);
    } else {
      AddSignals(bin.applied, block.actions[row]);
    }
    if (bin.row_count++ == 0) bin.time = GetUnixTimestamp(block, row);
  }

  std::string FormatJson(bool is_session) const {
    std::string json = "[";
    for (const Bin& bin : bins_) {
      json +=
          fmt::format(R"({}{{"step":{},"rows":{},"time":{},"statuses":{{{}}})",
                      json.size() > 1 ? "," : "", bin.step, bin.row_count,
                      text::FormatJsonNumber(bin.time), fmt::join(FormatStatusCounts(bin), ","));
      AppendSummaries("states", bin.states, CountSignalsOnPage(signals_.output_count), json);
      AppendSummaries("disturbances", bin.disturbances,
                      CountSignalsOnPage(signals_.disturbance_count), json);
      AppendSummaries("applied", bin.applied, CountSignalsOnPage(signals_.action_count), json);
      AppendSummaries("setpoints", bin.setpoints,
                      is_session ? CountSignalsOnPage(signals_.output_count) : 0, json);
      AppendSummaries("advised", bin.advised,
                      is_session ? CountSignalsOnPage(signals_.action_count) : 0, json);
      AppendSummaries("costs", bin.costs, is_session ? 2 : 0, json);
      json += '}';
    }
    return json + ']';
  }

 private:
  size_t first_signal() const { return page_ * kSignalsPerPage; }
  size_t CountSignalsOnPage(size_t signal_count) const {
    return std::min(signal_count - std::min(signal_count, first_signal()), kSignalsPerPage);
  }

  Bin& GetOrCreateBin(int64_t step) {
    if (bins_.empty() || step - bins_.back().step >= width_) {
      bins_.push_back({.step = step - step % width_});
    }
    return bins_.back();
  }

  void AddSignals(Summaries& summaries, std::span<const double> signals) const {
    const size_t count = CountSignalsOnPage(signals.size());
    for (size_t i = 0; i < count; ++i) summaries[i].AddValue(signals[first_signal() + i]);
  }

  void AddDecision(const storage::Block& block, size_t row, bool is_consecutive, Bin& bin) {
    ++bin.status_counts[GetStepStatus(block.flags[row])];
    AddSignals(bin.advised, block.advised[row]);
    cost_evaluator_.SelectIdeal(block, row);
    const size_t count = CountSignalsOnPage(block.setpoints.width);
    for (size_t i = 0; i < count; ++i) {
      if (cost_evaluator_.IsOutputWeighted(first_signal() + i)) {
        bin.setpoints[i].AddValue(block.setpoints[row][first_signal() + i]);
      }
    }
    const auto [state_cost, action_cost] = cost_evaluator_.EvaluateStep(block, row, is_consecutive);
    bin.costs[0].AddValue(state_cost);
    bin.costs[1].AddValue(action_cost);
  }

  static std::vector<std::string> FormatStatusCounts(const Bin& bin) {
    std::vector<std::string> counts;
    for (int status = v1::STATUS_OK + 1; status <= v1::Status_MAX; ++status) {
      if (bin.status_counts[status] == 0) continue;
      counts.push_back(fmt::format(R"("{}":{})", GetStatusName(static_cast<v1::Status>(status)),
                                   bin.status_counts[status]));
    }
    return counts;
  }

  static void AppendSummaries(std::string_view key, const Summaries& summaries, size_t count,
                              std::string& json) {
    json.append(",\"").append(key).append("\":[");
    for (size_t i = 0; i < count; ++i) {
      const Summary& summary = summaries[i];
      if (i > 0) json += ',';
      json +=
          text::FormatJsonNumbers(std::array{summary.count, summary.sum, summary.min, summary.max});
    }
    json += ']';
  }

  const control::SignalDimensions signals_;
  service::CostEvaluator cost_evaluator_;
  const int64_t width_;
  const size_t page_;
  std::vector<Bin> bins_;
};

// Aggregates steps [from, to), stopping early at kMaxScanTime or kMaxBins. Returns the first step
// not aggregated.
absl::StatusOr<int64_t> AggregateSteps(const storage::History& history,
                                       const storage::Source& source, int64_t from, int64_t to,
                                       int64_t rows_per_read, StepAggregator& aggregator) {
  const auto deadline = std::chrono::steady_clock::now() + kMaxScanTime;
  while (from < to) {
    // Starts one row early, because a step's cost and continuity depend on the previous row.
    FPD_ASSIGN_OR_RETURN(
        const storage::Block block,
        history.ReadRows(source, from - 1, std::min(rows_per_read, to - from) + 1));
    const size_t begin = block.FindRow(from);
    if (begin == block.size()) return to;
    for (size_t row = begin; row < block.size(); ++row) {
      if (block.steps[row] >= to) return to;
      if (aggregator.is_full()) return block.steps[row];
      aggregator.AddRow(block, row);
    }
    from = block.steps.back() + 1;
    if (std::chrono::steady_clock::now() > deadline) break;
  }
  return from;
}

}  // namespace

absl::StatusOr<std::string> GetSeries(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const AuthorizedTarget target, call.AuthorizeTarget());
  const storage::History history(call.service_context.store, target.environment->id);
  FPD_ASSIGN_OR_RETURN(const storage::Source source, FindRequestedSource(history, call.request));
  FPD_ASSIGN_OR_RETURN(const int64_t from, call.request.GetNonNegativeInteger("from", 0));
  FPD_ASSIGN_OR_RETURN(const int64_t to,
                       call.request.GetNonNegativeInteger("to", source.next_step));
  FPD_ASSIGN_OR_RETURN(const int64_t width, call.request.GetNonNegativeInteger("width", 1));
  FPD_ASSIGN_OR_RETURN(const int64_t page, call.request.GetNonNegativeInteger("page", 0));
  if (width == 0) return MakeInvalidArgumentError("width: must be at least 1, got 0");

  const auto [outputs, actions, disturbances] = target.environment->signals;
  const int64_t signal_count = outputs + actions + disturbances;
  StepAggregator aggregator(call.service_context.catalog, *target.environment, width,
                            std::min(page, signal_count));
  FPD_ASSIGN_OR_RETURN(const int64_t next,
                       AggregateSteps(history, source, from, std::min(to, source.next_step),
                                      kValuesPerRead / signal_count, aggregator));
  return fmt::format(R"({{"next":{},"bins":{}}})", next, aggregator.FormatJson(source.is_session));
}

}  // namespace fpd::http
