#include "server/common/runtime/log.h"

#include <fmt/chrono.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <span>
#include <vector>

#include "proto/text/write.h"

namespace fpd::runtime {
namespace {

// spdlog passes only a message to its formatter, which it calls on the logging thread.
thread_local std::span<const LogField> current_fields;

// No code logs a token directly, but a user may paste one into a name that is logged.
std::string RedactTokens(std::string line) {
  constexpr std::string_view kPrefix = "fpd_";
  constexpr size_t kMinHexDigits = 32;
  for (size_t position = 0; (position = line.find(kPrefix, position)) != std::string::npos;) {
    position += kPrefix.size();
    const size_t end = std::min(line.find_first_not_of("0123456789abcdef", position), line.size());
    if (end - position >= kMinHexDigits) line.replace(position, end - position, "...");
  }
  return line;
}

// Returns `text` as a JSON string if it contains a control character or one of
// `special_characters`, and unchanged otherwise.
std::string QuoteIfNeeded(std::string_view text, std::string_view special_characters) {
  const bool is_plain = std::ranges::none_of(text, [&](unsigned char c) {
    return c < ' ' || special_characters.contains(static_cast<char>(c));
  });
  return is_plain ? std::string(text) : text::FormatJsonString(text);
}

class LineFormatter : public spdlog::formatter {
 public:
  explicit LineFormatter(LogOptions options) : options_(std::move(options)) {}

  std::unique_ptr<formatter> clone() const override {
    return std::make_unique<LineFormatter>(options_);
  }

  void format(const spdlog::details::log_msg& event, spdlog::memory_buf_t& out) override {
    using namespace std::chrono;
    const std::string time =
        fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(system_clock::to_time_t(event.time)),
                    duration_cast<milliseconds>(event.time.time_since_epoch()).count() % 1000);
    const auto level = spdlog::level::to_string_view(event.level);
    const std::string_view message(event.payload.data(), event.payload.size());
    std::vector<LogField> fields(current_fields.begin(), current_fields.end());
    if (!options_.replica_name.empty()) fields.push_back({"replica", options_.replica_name});

    std::string line;
    if (options_.use_json) {
      line = fmt::format(R"({{"time":"{}","level":"{}","message":{})", time, level,
                         text::FormatJsonString(message));
      for (const auto& [key, value] : fields) {
        line += fmt::format(R"(,"{}":{})", key, text::FormatJsonString(value));
      }
      line += '}';
    } else {
      line = fmt::format("{} {} {}", time, level, QuoteIfNeeded(message, ""));
      for (const auto& [key, value] : fields) {
        line += fmt::format(" {}={}", key, QuoteIfNeeded(value, " \"="));
      }
    }
    out.append(RedactTokens(std::move(line)) + '\n');
  }

 private:
  LogOptions options_;
};

void WriteLogLine(spdlog::level::level_enum level, std::string_view message, LogFields fields) {
  current_fields = fields;
  spdlog::log(level, "{}", message);
  current_fields = {};
}

}  // namespace

void InitializeLogging(const LogOptions& options) {
  auto logger =
      std::make_shared<spdlog::logger>("fpd", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_formatter(std::make_unique<LineFormatter>(options));
  logger->set_level(spdlog::level::from_str(options.min_level));
  spdlog::set_default_logger(std::move(logger));
}

void LogInfo(std::string_view message, LogFields fields) {
  WriteLogLine(spdlog::level::info, message, fields);
}
void LogWarning(std::string_view message, LogFields fields) {
  WriteLogLine(spdlog::level::warn, message, fields);
}
void LogError(std::string_view message, LogFields fields) {
  WriteLogLine(spdlog::level::err, message, fields);
}

}  // namespace fpd::runtime
