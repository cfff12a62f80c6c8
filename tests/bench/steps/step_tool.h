// The baseline server and the load generators of step_bench.py.
#pragma once

#include <string>

namespace fpd::bench {

// Responds to each step with a fixed decision of the helicopter example's size, from one completion
// queue. If `database_path` is not empty, it first makes a synced SQLite commit. It never returns.
void RunEchoServer(const std::string& database_path);

struct LoadConfig {
  std::string address;
  std::string spec_json;  // A Spec in protobuf's JSON.
  int stream_count = 1;
  int sessions_per_stream = 1;  // Each request steps all of them.
  double duration_seconds = 1;
  double pause_seconds = 0;  // Before each step. Only for a single stream.
};

// Each prints the median and 99th percentile of a round trip in microseconds, and steps per second.
void GenerateLoadWithStubs(const LoadConfig& load);
void GenerateLoadWithLibrary(const LoadConfig& load);

}  // namespace fpd::bench
