// Converts one node to a typed value. An error gives the expected type and the actual value; the
// caller adds the location.
#pragma once

#include <absl/status/statusor.h>
#include <google/protobuf/descriptor.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/text/tree.h"

namespace fpd::text {

absl::Status MakeTypeError(std::string_view expected, const Node& actual);

absl::StatusOr<double> ParseDouble(const Node& node);
absl::StatusOr<bool> ParseBool(const Node& node);
absl::StatusOr<std::string> ParseString(const Node& node);
absl::StatusOr<int> ParseEnum(const Node& node, const google::protobuf::EnumDescriptor& type);

// Instantiated for the four integer types of protobuf.
template <typename Integer>
absl::StatusOr<Integer> ParseInteger(const Node& node);

}  // namespace fpd::text
