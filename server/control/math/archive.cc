#include "server/control/math/archive.h"

#include <fmt/core.h>

namespace fpd::control {

void Archive::SerializeField(const std::string& key, Matrix& matrix) {
  if (!is_restoring_) {
    entries_[key] = {matrix.rows(), matrix.cols(), {matrix.data(), matrix.data() + matrix.size()}};
  } else if (const Entry* entry = FindEntry(key)) {
    matrix = Eigen::Map<const Matrix>(entry->values.data(), entry->rows, entry->columns);
  }
}

void Archive::SerializeField(const std::string& key, Vector& vector) {
  Matrix column = vector;
  SerializeField(key, column);
  vector = column.reshaped();
}

void Archive::SerializeScalar(const std::string& key, double& value) {
  Matrix matrix = Matrix::Constant(1, 1, value);
  SerializeField(key, matrix);
  if (matrix.size() == 1) {
    value = matrix(0, 0);
  } else {
    status_ = absl::DataLossError(
        fmt::format("checkpoint key '{}' has {} values; expected 1", key, matrix.size()));
  }
}

const Archive::Entry* Archive::FindEntry(const std::string& key) {
  if (!status_.ok()) return nullptr;
  if (const auto found = entries_.find(key); found != entries_.end()) return &found->second;
  status_ = absl::DataLossError(fmt::format("required checkpoint key '{}' is missing", key));
  return nullptr;
}

}  // namespace fpd::control
