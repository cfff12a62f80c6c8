// Parses API messages from YAML or JSON by reflection, so a new field needs no code here.
//
// Keys are field names. A Matrix is a nested list, a flat list (one row) or a number, and a number
// is accepted as a list of length 1. Enum values are lower case, without their prefix. A null value
// is treated as absent, as is `lags: auto`, and a null element of a limit means unbounded. Only the
// syntax and the types are validated, so NaN and infinities are accepted. docs/reference/specs.md
// describes the format for users.
//
// Errors are INVALID_ARGUMENT, in the form "line 7: ideal.state.precison: unknown key; did you mean
// precision?". Fields that are absent from the text keep their values.
#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <string_view>

namespace google::protobuf {
class Message;
}
namespace fpd::v1 {
class Step;
}

namespace fpd::text {

// Limits on one document. A YAML alias counts with its expanded size.
inline constexpr size_t kMaxBytes = size_t{16} << 20;
inline constexpr size_t kMaxValues = 1'000'000;
inline constexpr size_t kMaxDepth = 16;

// `text` is YAML or JSON.
absl::Status ParseMessage(std::string_view text, google::protobuf::Message& message);

// Parses one JSON object. The index of a null in `state` is added to `missing`, and that of a null
// in `disturbances` to `missing_disturbances`. Errors have no line number.
absl::Status ParseStep(std::string_view json, v1::Step& step);

// Protobuf requires UTF-8 in string fields. ParseMessage and ParseStep check it themselves.
bool IsUtf8(std::string_view text);

}  // namespace fpd::text
