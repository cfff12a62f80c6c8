#include "proto/text/scalar.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fast_float/fast_float.h>

#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "proto/support/status.h"
#include "proto/text/names.h"

namespace fpd::text {
namespace {

std::optional<double> ParseDoubleText(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  // YAML writes .inf and .nan.
  if (text.size() == 4 && text[0] == '.' && absl::ascii_isalpha(text[1])) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = fast_float::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || text.starts_with('-')) return std::nullopt;
  return is_negative ? -number : number;
}

}  // namespace

absl::Status MakeTypeError(std::string_view expected, const Node& actual) {
  if (actual.kind == Node::kList)
    return MakeInvalidArgumentError("expected {}, found a list", expected);
  if (actual.kind == Node::kMap)
    return MakeInvalidArgumentError("expected {}, found a mapping", expected);
  if (actual.IsNull()) return MakeInvalidArgumentError("expected {}, found null", expected);
  return MakeInvalidArgumentError("expected {}, found {}\"{}\"", expected,
                                  actual.kind == Node::kQuoted ? "the string " : "",
                                  FormatExcerpt(actual.text));
}

absl::StatusOr<double> ParseDouble(const Node& node) {
  const std::optional<double> number = ParseDoubleText(node.text);
  // Strict JSON can represent a non-finite number only as a string, such as "Infinity".
  if (number && (node.kind == Node::kPlain || !std::isfinite(*number))) return *number;
  const bool has_separator =
      node.kind == Node::kPlain && node.text.find_first_of(" ;") != std::string::npos;
  return MakeTypeError(has_separator ? "a number (put commas between numbers)" : "a number", node);
}

absl::StatusOr<bool> ParseBool(const Node& node) {
  if (node.kind == Node::kPlain) {
    const std::string lowercase = absl::AsciiStrToLower(node.text);
    if (lowercase == "true" || lowercase == "yes" || lowercase == "on") return true;
    if (lowercase == "false" || lowercase == "no" || lowercase == "off") return false;
  }
  return MakeTypeError("true or false", node);
}

absl::StatusOr<std::string> ParseString(const Node& node) {
  if (!node.IsScalar() || node.IsNull()) return MakeTypeError("a string", node);
  return node.text;
}

absl::StatusOr<int> ParseEnum(const Node& node, const google::protobuf::EnumDescriptor& type) {
  FPD_ASSIGN_OR_RETURN(const std::string text, ParseString(node));
  const std::string lowercase = absl::AsciiStrToLower(text);
  std::vector<std::string> names;
  for (int i = 1; i < type.value_count(); ++i) {
    if (names.emplace_back(GetShortName(*type.value(i))) == lowercase)
      return type.value(i)->number();
  }
  return MakeInvalidArgumentError("unknown value \"{}\"; {}", FormatExcerpt(text),
                                  SuggestName(text, names));
}

// A quoted integer is accepted, because a JavaScript number cannot hold every 64-bit integer.
template <typename Integer>
absl::StatusOr<Integer> ParseInteger(const Node& node) {
  if (Integer integer = 0; absl::SimpleAtoi(node.text, &integer)) return integer;
  // Languages that have only doubles write 10.0 or 1e+06.
  const std::optional<double> number = ParseDoubleText(node.text);
  if (!number || *number != std::trunc(*number)) return MakeTypeError("an integer", node);
  if (std::abs(*number) < 0x1p53 && std::in_range<Integer>(static_cast<int64_t>(*number))) {
    return static_cast<Integer>(*number);
  }
  using Limits = std::numeric_limits<Integer>;
  return MakeTypeError(fmt::format("an integer from {} to {}", Limits::min(), Limits::max()), node);
}

template absl::StatusOr<int32_t> ParseInteger(const Node&);
template absl::StatusOr<int64_t> ParseInteger(const Node&);
template absl::StatusOr<uint32_t> ParseInteger(const Node&);
template absl::StatusOr<uint64_t> ParseInteger(const Node&);

}  // namespace fpd::text
