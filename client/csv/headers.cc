#include "client/csv/headers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

namespace fpd::csv {
namespace {

std::string NormalizeName(std::string_view text) {
  std::string normalized;
  for (const char c : absl::StrReplaceAll(std::string(text), {{"\u00A0", ""}, {"\uFEFF", ""}})) {
    if (!std::string_view(" \t\r\n_-.,#\"").contains(c)) {
      normalized.push_back(absl::ascii_tolower(c));
    }
  }
  if (normalized.size() > 2 && normalized.starts_with('\'') && normalized.ends_with('\'')) {
    return normalized.substr(1, normalized.size() - 2);
  }
  return normalized;
}

// Returns the index of the bracket that opens a trailing "(...)" or "[...]", or else header.size().
size_t FindBracketedSuffix(std::string_view header) {
  if (!header.ends_with(')') && !header.ends_with(']')) return header.size();
  return std::min(header.rfind(header.ends_with(')') ? '(' : '['), header.size());
}

std::string EscapeFormula(std::string_view text) {
  const bool is_formula = text.find_first_of("=+-@'\t\r") == text.find_first_not_of(' ');
  return is_formula && !text.empty() ? "'" + std::string(text) : std::string(text);
}

std::string EscapeQuotes(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\"", "\"\""}});
}

}  // namespace

std::vector<std::string> GetSignalNames(const v1::Environment& environment) {
  std::vector<std::string> signals;
  for (const auto* names :
       {&environment.states(), &environment.disturbances(), &environment.actions()}) {
    signals.insert(signals.end(), names->begin(), names->end());
  }
  return signals;
}

HeaderMatch MatchHeader(std::string_view header, std::string_view name) {
  if (header == name || header == EscapeQuotes(EscapeFormula(name))) return HeaderMatch::kExact;
  const std::string normalized_name = NormalizeName(name);
  if (normalized_name.empty()) return HeaderMatch::kNone;
  if (NormalizeName(header) == normalized_name) return HeaderMatch::kNormalized;
  return NormalizeName(header.substr(0, FindBracketedSuffix(header))) == normalized_name
             ? HeaderMatch::kIgnoringUnit
             : HeaderMatch::kNone;
}

std::string_view ExtractUnit(std::string_view header) {
  if (const size_t bracket_index = FindBracketedSuffix(header); bracket_index < header.size()) {
    return header.substr(bracket_index + 1, header.size() - bracket_index - 2);
  }
  const size_t delimiter_index = header.find_last_of("_/ ");
  return delimiter_index == std::string_view::npos ? std::string_view()
                                                   : header.substr(delimiter_index + 1);
}

std::string MakeLabelHeader(std::string label, const std::vector<std::string>& signals) {
  const auto has_same_name = [&](const std::string& signal) {
    return NormalizeName(signal) == NormalizeName(label);
  };
  while (std::ranges::any_of(signals, has_same_name)) label.insert(0, "fpd_");
  return label;
}

std::string FormatTextCell(std::string_view text) {
  std::string cell = EscapeFormula(text);
  if (cell.find_first_of(",;\"\t\r\n ") == std::string::npos) return cell;
  return "\"" + EscapeQuotes(cell) + "\"";
}

}  // namespace fpd::csv
