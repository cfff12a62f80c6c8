// Reads a file or a pipe as UTF-8 text, through a sliding window of bounded size.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <istream>
#include <memory>
#include <string>
#include <string_view>

namespace fpd::csv {

inline constexpr size_t kMaxRowBytes = 1 << 20;

bool IsUtf8(std::string_view text);

class InputBuffer {
 public:
  // `encoding` is any name that iconv accepts; empty means UTF-8. `stream` must outlive the buffer.
  static absl::StatusOr<InputBuffer> Open(std::istream& stream, const std::string& encoding);

  // The text that has been read and not yet skipped. After Fill(), it is either the whole remaining
  // input or longer than kMaxRowBytes.
  std::string_view text() const { return std::string_view(buffer_).substr(skipped_bytes_); }
  void Skip(size_t byte_count) { skipped_bytes_ += byte_count; }
  // Invalidates the views that text() has returned.
  absl::Status Fill() {
    return at_end_ || text().size() > kMaxRowBytes ? absl::OkStatus() : ReadFromStream();
  }

  int64_t bytes_read() const { return bytes_read_; }

 private:
  explicit InputBuffer(std::istream& stream) : stream_(&stream) {}

  absl::Status ReadFromStream();
  absl::Status ConvertToUtf8();

  std::istream* stream_;
  std::string encoding_;
  std::shared_ptr<void> converter_;
  std::string unconverted_;
  std::string buffer_;
  size_t skipped_bytes_ = 0;
  int64_t bytes_read_ = 0;
  bool at_end_ = false;
};

}  // namespace fpd::csv
