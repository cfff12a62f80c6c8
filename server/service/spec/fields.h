// Validation of message fields, and their conversion to and from Eigen's types. Each error starts
// with the `field` path that the caller passes.
#pragma once

#include <absl/status/statusor.h>
#include <absl/types/span.h>

#include <string>
#include <string_view>

#include "fpd/v1/matrix.pb.h"
#include "server/control/math/types.h"

namespace fpd::service {

using control::Index;
using control::Matrix;
using control::Vector;
using RepeatedDouble = google::protobuf::RepeatedField<double>;
using RepeatedString = google::protobuf::RepeatedPtrField<std::string>;

inline Eigen::Map<const Vector> ViewAsVector(absl::Span<const double> values) {
  return {values.data(), static_cast<Index>(values.size())};
}

inline void WriteVector(const control::ConstVectorRef& vector, RepeatedDouble* field) {
  field->Assign(vector.data(), vector.data() + vector.size());
}
void WriteMatrix(const Matrix& matrix, v1::Matrix* field);

// A name has 1 to kMaxNameBytes bytes, and no control character.
absl::Status CheckName(std::string_view name, std::string_view field);
absl::Status CheckDescription(std::string_view text, std::string_view field);

// No magnitude exceeds kMaxMagnitude.
absl::Status CheckFinite(absl::Span<const double> values, std::string_view field);
// There are `size` finite values. `element_kind` is what each belongs to, such as "action".
absl::Status CheckVector(const RepeatedDouble& values, Index size, std::string_view element_kind,
                         std::string_view field);

// A row vector is accepted where a column vector is expected.
absl::StatusOr<Matrix> ToMatrix(const v1::Matrix& matrix, Index row_count, Index column_count,
                                std::string_view field);
// Returns the number of rows that ToMatrix finds in `matrix`, given `column_count`.
Index GetRowCount(const v1::Matrix& matrix, Index column_count);

absl::StatusOr<Matrix> ToCovariance(const v1::Spread& covariance_spec, Index size,
                                    std::string_view field);
// Errors about definiteness refer to the matrix as `matrix_name`, such as "state precision".
absl::StatusOr<Matrix> ToPrecision(const v1::Spread& covariance_spec, Index size,
                                   bool require_definite, std::string_view field,
                                   std::string_view matrix_name);

}  // namespace fpd::service
