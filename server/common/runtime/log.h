// Structured logging: one line per event on standard error, as text or JSON.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace fpd::runtime {

struct LogOptions {
  bool use_json = false;
  std::string min_level = "info";  // "info", "warning" or "error".
  std::string replica_name;        // If not empty, added to every line as the field "replica".
};

// Installs the formatter on spdlog's default logger.
void InitializeLogging(const LogOptions& options);

struct LogField {
  std::string_view key;
  std::string_view value;
};
using LogFields = std::initializer_list<LogField>;

// Example: LogInfo("session opened", {{"environment", name}}). The message and the values are
// escaped, so user input cannot inject a line or a field.
void LogInfo(std::string_view message, LogFields fields = {});
void LogWarning(std::string_view message, LogFields fields = {});
void LogError(std::string_view message, LogFields fields = {});

}  // namespace fpd::runtime
