#include "server/common/runtime/metrics.h"

#include <absl/strings/ascii.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <array>

namespace fpd::runtime {
namespace {

prometheus::Histogram& AddLatencyHistogram(prometheus::Registry& registry, const std::string& name,
                                           const std::string& help) {
  const prometheus::Histogram::BucketBoundaries bucket_seconds = {
      1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3};
  return prometheus::BuildHistogram().Name(name).Help(help).Register(registry).Add({},
                                                                                   bucket_seconds);
}

auto& AddCounterFamily(prometheus::Registry& registry, const std::string& name,
                       const std::string& help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

auto& AddGaugeFamily(prometheus::Registry& registry, const std::string& name,
                     const std::string& help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

}  // namespace

struct Metrics::Families {
  prometheus::Registry registry;
  prometheus::Histogram& request_latency =
      AddLatencyHistogram(registry, "fpd_step_seconds", "Latency of a step request.");
  prometheus::Histogram& commit_latency =
      AddLatencyHistogram(registry, "fpd_commit_seconds", "Latency of a database commit.");
  prometheus::Gauge& streams =
      AddGaugeFamily(registry, "fpd_streams", "Open step streams.").Add({});
  prometheus::Family<prometheus::Counter>& failed_calls = AddCounterFamily(
      registry, "fpd_failed_calls_total", "Calls that ended in an error, by code.");
  std::array<prometheus::Counter*, v1::Status_ARRAYSIZE> steps = {};
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  auto& steps =
      AddCounterFamily(families_->registry, "fpd_steps_total", "Steps answered, by status.");
  for (int status = v1::STATUS_OK; status < v1::Status_ARRAYSIZE; ++status) {
    const std::string name = v1::Status_Name(status).substr(std::string_view("STATUS_").size());
    families_->steps.at(status) = &steps.Add({{"status", absl::AsciiStrToLower(name)}});
  }
}

Metrics::~Metrics() = default;

void Metrics::CountStep(v1::Status status) { families_->steps.at(status)->Increment(); }

void Metrics::CountFailedCall(absl::StatusCode code) {
  const std::string name = absl::AsciiStrToLower(absl::StatusCodeToString(code));
  families_->failed_calls.Add({{"code", name}}).Increment();
}

void Metrics::AdjustStreamCount(int delta) { families_->streams.Increment(delta); }

void Metrics::RecordRequestLatency(std::chrono::duration<double> latency) {
  families_->request_latency.Observe(latency.count());
}

void Metrics::RecordCommitLatency(double seconds) { families_->commit_latency.Observe(seconds); }

std::string Metrics::FormatText(const GaugeSnapshot& gauges) const {
  prometheus::Registry snapshot;
  AddGaugeFamily(snapshot, "fpd_healthy", "Whether the database accepts writes.")
      .Add({})
      .Set(gauges.is_healthy ? 1 : 0);
  AddGaugeFamily(snapshot, "fpd_sessions", "Sessions in memory.")
      .Add({})
      .Set(gauges.loaded_session_count);
  auto& history = AddGaugeFamily(snapshot, "fpd_history_steps", "Stored steps, by environment.");
  for (const auto& [environment, steps] : gauges.step_count_by_environment) {
    history.Add({{"environment", environment}}).Set(static_cast<double>(steps));
  }
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(families_->registry.Collect()) +
         serializer.Serialize(snapshot.Collect());
}

}  // namespace fpd::runtime
