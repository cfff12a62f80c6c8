// The server's Prometheus metrics.
#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "fpd/v1/step.pb.h"

namespace fpd::runtime {

// Thread-safe.
class Metrics {
 public:
  // Gauges that are sampled at scrape time.
  struct GaugeSnapshot {
    bool is_healthy = true;
    size_t loaded_session_count = 0;
    std::map<std::string, int64_t> step_count_by_environment;
  };

  Metrics();
  ~Metrics();

  void CountStep(v1::Status status);
  void CountFailedCall(absl::StatusCode code);
  void AdjustStreamCount(int delta);
  void RecordRequestLatency(std::chrono::duration<double> latency);
  void RecordCommitLatency(double seconds);

  // Returns all metrics in the Prometheus text exposition format.
  std::string FormatText(const GaugeSnapshot& gauges) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace fpd::runtime
