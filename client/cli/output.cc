#include "client/cli/output.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "client/cli/command.h"
#include "proto/support/status.h"
#include "proto/text/write.h"

namespace fpd::cli {
namespace {

constexpr auto kRedrawInterval = std::chrono::milliseconds(200);

std::size_t CountCodePoints(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string EscapeControlCharacters(std::string_view text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // UTF-8 encodes the C1 controls, U+0080 to U+009F, as C2 80 to C2 9F.
    if (byte == 0xC2 && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80) {
      escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
    } else if (byte == '\n') {
      escaped += "\\n";
    } else if (absl::ascii_iscntrl(byte)) {
      escaped += fmt::format("\\x{:02x}", byte);
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

std::string FormatNumber(double value) {
  // Adding 0.0 turns -0 into 0.
  return std::isnan(value) ? "-" : fmt::format("{:.5g}", value + 0.0);
}

std::string FormatNumbers(absl::Span<const double> values) {
  std::string text;
  for (const double value : values) text += (text.empty() ? "" : ", ") + FormatNumber(value);
  return text;
}

std::string FormatDate(double seconds) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%SZ", absl::UnixEpoch() + absl::Seconds(seconds),
                          absl::UTCTimeZone());
}

std::string FormatEnumName(std::string_view name, std::string_view prefix) {
  if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  return absl::AsciiStrToLower(std::string(name));
}

void PrintLine(std::string_view line) { fmt::print("{}\n", EscapeControlCharacters(line)); }

void PrintDiagnostic(std::string_view line) {
  std::fputs(fmt::format("fpd: {}\n", EscapeControlCharacters(line)).c_str(), stderr);
}

void PrintJson(const google::protobuf::Message& message) {
  std::puts(text::ToJson(message).c_str());  // FlushOutput reports a failure.
}

absl::Status FlushOutput() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return absl::OkStatus();
  return MakeUnavailableError("standard output: {}", std::strerror(errno));
}

absl::Status WriteFile(const std::string& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  return file ? absl::OkStatus() : MakeUnavailableError("{}: {}", path, std::strerror(errno));
}

void Table::AddRow(const std::vector<std::string>& cells) {
  std::vector<std::string>& row = rows_.emplace_back();
  for (const std::string& cell : cells) row.push_back(EscapeControlCharacters(cell));
}

void Table::Print() const {
  constexpr std::size_t kMaxColumnWidth = 72;  // One long cell must not pad every other row.
  std::vector<std::size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(CountCodePoints(row[i]), kMaxColumnWidth));
    }
  }
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line +=
          row[i] + std::string(2 + widths[i] - std::min(CountCodePoints(row[i]), widths[i]), ' ');
    }
    absl::StripTrailingAsciiWhitespace(&line);
    fmt::print("{}\n", line);
  }
}

ProgressIndicator::ProgressIndicator(std::string_view label)
    : label_(EscapeControlCharacters(label)),
      next_redraw_time_(isatty(STDERR_FILENO) ? std::chrono::steady_clock::now() + kRedrawInterval
                                              : std::chrono::steady_clock::time_point::max()) {}

ProgressIndicator::~ProgressIndicator() {
  if (is_visible_) std::fputs("\r\033[K", stderr);
}

void ProgressIndicator::Update(double completed, double total) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_redraw_time_) return;
  next_redraw_time_ = now + kRedrawInterval;
  is_visible_ = true;
  const std::string count = total > 0 ? fmt::format("{:.0f}%", 100 * completed / total)
                                      : fmt::format("{:.0f}", completed);
  std::fputs(fmt::format("\r{}: {}\033[K", label_, count).c_str(), stderr);
}

absl::Status PrintResult(const CommandContext& context, const google::protobuf::Message& message) {
  context.json ? PrintJson(message) : fmt::print("{}", text::ToYaml(message));
  return FlushOutput();
}

absl::Status PrintResult(const CommandContext& context, const google::protobuf::Message& message,
                         const Table& table) {
  context.json ? PrintJson(message) : table.Print();
  return FlushOutput();
}

absl::Status PrintResult(const CommandContext& context, const google::protobuf::Message& message,
                         std::string_view line) {
  context.json ? PrintJson(message) : PrintLine(line);
  return FlushOutput();
}

}  // namespace fpd::cli
