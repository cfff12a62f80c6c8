#include "server/service/spec/fields.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "proto/support/status.h"
#include "server/control/math/linear_algebra.h"
#include "server/service/spec/bounds.h"

namespace fpd::service {
namespace {

// The content of a v1::Spread, whose definiteness is not checked yet.
struct CovarianceSpec {
  Matrix matrix;
  bool is_precision = false;  // Otherwise `matrix` is a covariance.
  std::string field;
};

// The count of values matches the shape, and the values are finite.
absl::Status CheckMatrix(const v1::Matrix& matrix, std::string_view field) {
  if (uint64_t{matrix.rows()} * matrix.columns() != static_cast<uint64_t>(matrix.values_size())) {
    return MakeInvalidArgumentError("{}: has {} values, but {} rows and {} columns", field,
                                    matrix.values_size(), matrix.rows(), matrix.columns());
  }
  return CheckFinite(matrix.values(), field);
}

// A single row is the diagonal.
absl::StatusOr<Matrix> ToSquareMatrix(const v1::Matrix& matrix, Index size,
                                      std::string_view field) {
  if (matrix.rows() != 1) return ToMatrix(matrix, size, size, field);
  FPD_ASSIGN_OR_RETURN(const Matrix diagonal, ToMatrix(matrix, size, 1, field));
  return Matrix(diagonal.col(0).asDiagonal());
}

absl::StatusOr<CovarianceSpec> ParseCovarianceSpec(const v1::Spread& message, Index size,
                                                   std::string_view field) {
  if (int{message.has_std()} + int{message.has_covariance()} + int{message.has_precision()} != 1) {
    return MakeInvalidArgumentError("{}: give exactly one of std, covariance and precision", field);
  }
  CovarianceSpec spec{.is_precision = message.has_precision()};
  if (message.has_std()) {
    spec.field = fmt::format("{}.std", field);
    FPD_ASSIGN_OR_RETURN(const Matrix deviations, ToMatrix(message.std(), size, 1, spec.field));
    if (const double smallest = deviations.minCoeff(); smallest < 0) {
      return MakeInvalidArgumentError("{}: must not be negative, but contains {}", spec.field,
                                      smallest);
    }
    spec.matrix = deviations.col(0).cwiseAbs2().asDiagonal();
    return spec;
  }
  spec.field = fmt::format("{}.{}", field, spec.is_precision ? "precision" : "covariance");
  const v1::Matrix& matrix = spec.is_precision ? message.precision() : message.covariance();
  FPD_ASSIGN_OR_RETURN(spec.matrix, ToSquareMatrix(matrix, size, spec.field));
  return spec;
}

absl::StatusOr<Matrix> InvertCovarianceSpec(const CovarianceSpec& spec) {
  FPD_ASSIGN_OR_RETURN(const Matrix definite, control::CheckDefinite(spec.matrix, spec.field));
  std::optional<Matrix> inverse = control::InvertPositiveDefinite(definite);
  if (!inverse || !inverse->allFinite()) {
    return MakeInvalidArgumentError("{}: is too close to singular to be inverted", spec.field);
  }
  return *std::move(inverse);
}

absl::Status CheckByteCount(std::string_view text, size_t max_bytes, std::string_view field) {
  if (text.size() <= max_bytes) return absl::OkStatus();
  return MakeInvalidArgumentError("{}: is longer than {} bytes (it has {})", field, max_bytes,
                                  text.size());
}

}  // namespace

void WriteMatrix(const Matrix& matrix, v1::Matrix* field) {
  field->set_rows(matrix.rows());
  field->set_columns(matrix.cols());
  field->mutable_values()->Resize(static_cast<int>(matrix.size()), 0);
  Eigen::Map<control::RowMatrix>(field->mutable_values()->mutable_data(), matrix.rows(),
                                 matrix.cols()) = matrix;
}

absl::Status CheckName(std::string_view name, std::string_view field) {
  if (name.empty()) return MakeInvalidArgumentError("{}: is empty", field);
  FPD_RETURN_IF_ERROR(CheckByteCount(name, kMaxNameBytes, field));
  if (std::ranges::any_of(name, [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
    return MakeInvalidArgumentError("{}: has a control character", field);
  }
  return absl::OkStatus();
}

absl::Status CheckDescription(std::string_view text, std::string_view field) {
  return CheckByteCount(text, kMaxDescriptionBytes, field);
}

absl::Status CheckFinite(absl::Span<const double> values, std::string_view field) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::abs(values[i]) <= kMaxMagnitude) continue;
    if (!std::isfinite(values[i])) {
      return MakeInvalidArgumentError("{}[{}]: is {}, and must be finite", field, i,
                                      std::isnan(values[i]) ? "NaN" : "infinity");
    }
    return MakeInvalidArgumentError("{}[{}]: {} is beyond the limit of {}", field, i, values[i],
                                    kMaxMagnitude);
  }
  return absl::OkStatus();
}

absl::Status CheckVector(const RepeatedDouble& values, Index size, std::string_view element_kind,
                         std::string_view field) {
  if (values.size() != size) {
    return MakeInvalidArgumentError("{}: has size {}, but needs {}, one number per {}", field,
                                    values.size(), size, element_kind);
  }
  return CheckFinite(values, field);
}

absl::StatusOr<Matrix> ToMatrix(const v1::Matrix& matrix, Index row_count, Index column_count,
                                std::string_view field) {
  FPD_RETURN_IF_ERROR(CheckMatrix(matrix, field));
  if (GetRowCount(matrix, column_count) != row_count ||
      matrix.values_size() != row_count * column_count) {
    if (column_count == 1 && matrix.rows() == 1) {
      return MakeInvalidArgumentError("{}: has size {}, but needs {}", field, matrix.columns(),
                                      row_count);
    }
    return MakeInvalidArgumentError("{}: has size {}x{}, but needs {}x{}", field, matrix.rows(),
                                    matrix.columns(), row_count, column_count);
  }
  return Matrix(
      Eigen::Map<const control::RowMatrix>(matrix.values().data(), row_count, column_count));
}

Index GetRowCount(const v1::Matrix& matrix, Index column_count) {
  return column_count == 1 && matrix.rows() == 1 ? matrix.columns() : matrix.rows();
}

absl::StatusOr<Matrix> ToCovariance(const v1::Spread& covariance_spec, Index size,
                                    std::string_view field) {
  FPD_ASSIGN_OR_RETURN(const CovarianceSpec spec,
                       ParseCovarianceSpec(covariance_spec, size, field));
  if (spec.is_precision) return InvertCovarianceSpec(spec);
  return control::CheckSemidefinite(spec.matrix, spec.field);
}

absl::StatusOr<Matrix> ToPrecision(const v1::Spread& covariance_spec, Index size,
                                   bool require_definite, std::string_view field,
                                   std::string_view matrix_name) {
  FPD_ASSIGN_OR_RETURN(const CovarianceSpec spec,
                       ParseCovarianceSpec(covariance_spec, size, field));
  if (!spec.is_precision) return InvertCovarianceSpec(spec);
  const std::string label = fmt::format("{}: the {}", spec.field, matrix_name);
  return require_definite ? control::CheckDefinite(spec.matrix, label)
                          : control::CheckSemidefinite(spec.matrix, label);
}

}  // namespace fpd::service
