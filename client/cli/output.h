// Output formatting. Results go to standard output, and diagnostics to standard error.
#pragma once

#include <absl/status/status.h>
#include <absl/types/span.h>

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace google::protobuf {
class Message;
}

namespace fpd::cli {

struct CommandContext;

// Prevents user-supplied text from injecting terminal escape sequences.
std::string EscapeControlCharacters(std::string_view text);
// Five significant digits; "-" for NaN.
std::string FormatNumber(double value);
std::string FormatNumbers(absl::Span<const double> values);
// Formats a Unix time in UTC.
std::string FormatDate(double seconds);
// Returns the spelling that specs use: ("STATUS_HELD_BACK", "STATUS_") gives "held_back".
std::string FormatEnumName(std::string_view name, std::string_view prefix);

// Each prints one line, with control characters escaped.
void PrintLine(std::string_view line);
void PrintDiagnostic(std::string_view line);  // To standard error.
void PrintJson(const google::protobuf::Message& message);
// Fails if anything printed so far could not be written.
absl::Status FlushOutput();
absl::Status WriteFile(const std::string& path, std::string_view text);

// Aligned columns, with escaped cells.
class Table {
 public:
  Table() = default;  // Without a header, for label-value pairs.
  explicit Table(const std::vector<std::string>& header) { AddRow(header); }
  void AddRow(const std::vector<std::string>& cells);
  void Print() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

// A progress line on standard error, erased on destruction. It is shown only on a terminal.
class ProgressIndicator {
 public:
  explicit ProgressIndicator(std::string_view label);
  ProgressIndicator(const ProgressIndicator&) = delete;
  ProgressIndicator& operator=(const ProgressIndicator&) = delete;
  ~ProgressIndicator();

  // Rate-limited, so it may be called for each item. If `total` is zero (unknown), it shows the
  // count instead of a percentage.
  void Update(double completed, double total = 0);

 private:
  std::string label_;
  std::chrono::steady_clock::time_point next_redraw_time_;
  bool is_visible_ = false;
};

// Prints `message` as JSON with --json; otherwise prints it as YAML, or prints `table` or `line`.
absl::Status PrintResult(const CommandContext& context, const google::protobuf::Message& message);
absl::Status PrintResult(const CommandContext& context, const google::protobuf::Message& message,
                         const Table& table);
absl::Status PrintResult(const CommandContext& context, const google::protobuf::Message& message,
                         std::string_view line);

}  // namespace fpd::cli
