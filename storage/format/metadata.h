// Plain descriptions of stored environments, sources and step ranges.
#pragma once

#include <cstdint>
#include <string>

#include "fpd/v1/environment.pb.h"
#include "storage/format/ids.h"

namespace fpd::storage {

struct StoredEnvironment {
  EnvironmentId id = 0;
  v1::Environment environment;
};

// A session or an import.
struct Source {
  SourceId id = 0;
  std::string name;
  bool is_session = false;
  double created = 0;  // In seconds since the Unix epoch.
  int64_t step_count = 0;
  int64_t episode_count = 0;
  // The step numbers lie in [first_step, next_step).
  int64_t first_step = 0;
  int64_t next_step = 0;
};

// The closed interval [first, last] of step numbers.
struct StepRange {
  int64_t first = 0;
  int64_t last = 0;
};

struct SourceRange {
  SourceId source = 0;
  StepRange steps;
};

}  // namespace fpd::storage
