// Formats API messages in the syntax that read.h parses.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace google::protobuf {
class Message;
}

namespace fpd::text {

// Returns one line without a newline. Numbers round-trip exactly; non-finite numbers are null.
// Numbers and booleans without explicit presence, and lists of messages, are always written; other
// fields only when set. A Decision always has its action and decision rule, and has `error` and
// `error_code` only if the step was rejected.
std::string ToJson(const google::protobuf::Message& message);

// Returns human-readable block-style YAML: one matrix row per line, and only the fields that are
// set.
std::string ToYaml(const google::protobuf::Message& message);

// Format single JSON values, for documents that are not protobuf messages.
std::string FormatJsonString(std::string_view text);
std::string FormatJsonNumber(double number);
std::string FormatJsonNumbers(std::span<const double> numbers);

}  // namespace fpd::text
