// A store in a temporary directory, and synthetic steps that are a function of their step number.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "storage/history.h"
#include "storage/store.h"

namespace fpd::storage::testing {

// Each overload throws on an error or an empty optional, and otherwise returns the value, if any.
inline void RequireOk(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename Value>
Value RequireOk(absl::StatusOr<Value> result) {
  RequireOk(result.status());
  return *std::move(result);
}

template <typename Value>
Value RequireOk(absl::StatusOr<std::optional<Value>> result) {
  RequireOk(result.status());
  std::optional<Value> value = *std::move(result);
  if (!value) throw std::runtime_error("expected a value, got an empty optional");
  return *std::move(value);
}

// Polls `condition`, and returns false if it does not become true before the timeout.
template <typename Condition>
bool WaitUntil(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!condition() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return condition();
}

class TemporaryDirectory {
 public:
  TemporaryDirectory() : path_(std::filesystem::temp_directory_path() / "fpd-test-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("mkdtemp failed for " + path_);
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string database_path() const { return path_ + "/fpd.db"; }
  std::unique_ptr<Store> OpenStore() const { return RequireOk(Store::Open({.directory = path_})); }

 private:
  std::string path_;
};

// Adds an environment with the states x and y, the action u, and an ideal called "nominal".
inline absl::StatusOr<EnvironmentId> AddPlant(Store& store, const std::string& name = "plant") {
  v1::Environment environment;
  environment.set_name(name);
  environment.add_states("x");
  environment.add_states("y");
  environment.add_actions("u");
  v1::Ideal ideal;
  ideal.set_name("nominal");
  ideal.set_version(1);
  return store.PutEnvironment(environment, &ideal);
}

inline v1::Session MakeSessionMessage(const std::string& name, int64_t next_step) {
  v1::Session session;
  session.set_name(name);
  session.set_next_step(next_step);
  session.mutable_ideal()->set_name("nominal");
  return session;
}

inline absl::StatusOr<SourceId> AddSession(Store& store, EnvironmentId environment,
                                           const std::string& name) {
  return store.CreateSession(environment, MakeSessionMessage(name, 0), "0");
}

// Episodes have 100 steps. Each applied action equals the action advised at the previous step.
inline StepRecord MakeStepRecord(int64_t step) {
  const auto k = static_cast<double>(step);
  return {.step = step,
          .episode = step / 100,
          .time = 1000 + k,
          .states = {k, std::sin(k)},
          .applied = step == 0 ? std::vector<double>() : std::vector{std::cos(k - 1)},
          .advised = {std::cos(k)},
          .setpoint = {1, 2},
          .ideal = "nominal",
          .ideal_version = 1};
}

inline auto TieFields(const StepRecord& record) {
  return std::tie(record.step, record.episode, record.time, record.states, record.disturbances,
                  record.applied, record.advised, record.setpoint, record.preview, record.ideal,
                  record.ideal_version, record.status, record.manual, record.setpoint_override,
                  record.learn, record.faulty);
}

// Appends and commits the steps [first_step, end_step).
inline void AppendSteps(Store& store, SourceId session, int64_t first_step, int64_t end_step) {
  for (int64_t step = first_step; step < end_step; ++step) {
    RequireOk(store.AppendStep(store.generation(), session, MakeStepRecord(step)));
  }
  RequireOk(store.Flush());
}

// Returns the session's step count. Throws unless the steps equal MakeStepRecord(first_step),
// MakeStepRecord(first_step + 1) and so on.
inline int64_t CountIntactSteps(Store& store, SourceId session, int64_t first_step = 0) {
  const std::vector<StepRecord> records = RequireOk(store.ReadSteps(session, 0, 1 << 20));
  for (int64_t step = first_step; const StepRecord& record : records) {
    if (TieFields(record) != TieFields(MakeStepRecord(step))) {
      throw std::runtime_error("the stored record differs at step " + std::to_string(step));
    }
    ++step;
  }
  return std::ssize(records);
}

// Returns the rows of an import with one episode. `offset` shifts the values.
inline Block MakeImportRows(int64_t row_count, double offset = 0) {
  Block rows{.states = {.width = 2}, .actions = {.width = 1}};
  for (int64_t step = 0; step < row_count; ++step) {
    const double k = offset + static_cast<double>(step);
    rows.steps.push_back(step);
    rows.times.push_back(k);
    rows.states.values.insert(rows.states.values.end(), {k, std::sin(k)});
    rows.actions.values.push_back(std::cos(k));
  }
  for (auto* column : {&rows.episodes, &rows.flags, &rows.write_times_ms}) {
    column->resize(row_count);
  }
  return rows;
}

}  // namespace fpd::storage::testing
