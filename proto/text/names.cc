#include "proto/text/names.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace fpd::text {
namespace {

// The case-insensitive Levenshtein distance.
size_t ComputeEditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char character : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool is_equal = absl::ascii_tolower(character) == absl::ascii_tolower(b[j - 1]);
      const size_t distance = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (is_equal ? 0 : 1)});
      diagonal = std::exchange(row[j], distance);
    }
  }
  return row.back();
}

}  // namespace

const std::string& GetFieldKey(const google::protobuf::FieldDescriptor& field) {
  return field.has_json_name() ? field.json_name() : field.name();
}

std::string GetShortName(const google::protobuf::EnumValueDescriptor& value) {
  const size_t prefix_length = value.type()->value(0)->name().rfind("UNSPECIFIED");
  return absl::AsciiStrToLower(value.name().substr(prefix_length));
}

std::string SuggestName(std::string_view unknown_name, const std::vector<std::string>& names) {
  if (names.empty()) return "no name is valid here";
  unknown_name = unknown_name.substr(0, 64);
  const auto compute_distance = [&](const std::string& name) {
    return ComputeEditDistance(unknown_name, name);
  };
  const std::string& nearest = *std::ranges::min_element(names, {}, compute_distance);
  if (3 * compute_distance(nearest) <= std::max(unknown_name.size(), nearest.size())) {
    return fmt::format("did you mean {}?", nearest);
  }
  return fmt::format("expected one of {}", fmt::join(names, ", "));
}

}  // namespace fpd::text
