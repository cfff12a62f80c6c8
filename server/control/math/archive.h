// Serialization of controller state as named matrices.
#pragma once

#include <absl/status/status.h>

#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "server/control/math/types.h"

namespace fpd::control {

// Saves and restores through the same calls, so that a class lists its fields once:
//
//   void Filter::SerializeState(Archive& archive) {
//     archive.SerializeField("filter.covariance", covariance_);
//     archive.SerializeField("filter.count", sample_count_);
//   }
//
// The keys are part of the stored format, so they do not change when a member is renamed. Every
// key is required: after restoring, the caller must check status().
class Archive {
 public:
  struct Entry {
    Index rows = 0;
    Index columns = 0;
    std::vector<double> values;  // Column-major.
  };
  using Entries = std::map<std::string, Entry>;

  // An archive to save into.
  Archive() = default;
  // An archive to restore from.
  explicit Archive(Entries entries) : entries_(std::move(entries)), is_restoring_(true) {}

  bool is_restoring() const { return is_restoring_; }
  const Entries& entries() const { return entries_; }
  // DATA_LOSS, naming the first key that was missing or had the wrong size. The restored object
  // must then be discarded; that field and all later ones were left unchanged.
  const absl::Status& status() const { return status_; }

  void SerializeField(const std::string& key, Matrix& matrix);
  void SerializeField(const std::string& key, Vector& vector);

  template <typename Scalar>
    requires std::is_arithmetic_v<Scalar>
  void SerializeField(const std::string& key, Scalar& scalar) {
    auto value = static_cast<double>(scalar);
    SerializeScalar(key, value);
    scalar = static_cast<Scalar>(value);
  }

 private:
  void SerializeScalar(const std::string& key, double& value);
  // Returns null, and sets `status_`, if the key is missing.
  const Entry* FindEntry(const std::string& key);

  Entries entries_;
  bool is_restoring_ = false;
  absl::Status status_;
};

// An object whose state is part of a session's checkpoint.
class Serializable {
 public:
  virtual ~Serializable() = default;

  // Saves or restores, according to archive.is_restoring().
  virtual void SerializeState(Archive& archive) = 0;
};

}  // namespace fpd::control
