#include "client/csv/input_buffer.h"

#include <iconv.h>

#include <cerrno>
#include <sstream>
#include <system_error>
#include <utility>

#include "proto/support/status.h"

namespace fpd::csv {

bool IsUtf8(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return InputBuffer::Open(stream, "UTF-8").ok();
}

absl::StatusOr<InputBuffer> InputBuffer::Open(std::istream& stream, const std::string& encoding) {
  InputBuffer input(stream);
  if (!encoding.empty()) {
    iconv_t converter = iconv_open("UTF-8", encoding.c_str());
    if (reinterpret_cast<intptr_t>(converter) == -1) {
      return MakeInvalidArgumentError("--encoding: '{}' is unknown; `iconv --list` has the names",
                                      encoding);
    }
    input.encoding_ = encoding;
    input.converter_.reset(converter, iconv_close);
  }
  FPD_RETURN_IF_ERROR(input.Fill());
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (input.text().starts_with(kByteOrderMark)) input.Skip(kByteOrderMark.size());
  if (input.text().substr(0, 16).contains('\0')) {
    return MakeInvalidArgumentError(
        "is not UTF-8 text: save it as CSV, or name its encoding, as in "
        "--encoding UTF-16");
  }
  return input;
}

absl::Status InputBuffer::ReadFromStream() {
  constexpr size_t kReadBytes = 256 << 10;
  buffer_.erase(0, std::exchange(skipped_bytes_, 0));
  while (!at_end_ && buffer_.size() < 3 * kMaxRowBytes) {
    std::string& bytes = converter_ ? unconverted_ : buffer_;
    const size_t size = bytes.size();
    bytes.resize(size + kReadBytes);
    const std::streamsize count = stream_->read(bytes.data() + size, kReadBytes).gcount();
    if (stream_->bad()) return MakeUnavailableError("{}", std::generic_category().message(errno));
    bytes.resize(size + count);
    bytes_read_ += count;
    at_end_ = stream_->eof();
    if (converter_) FPD_RETURN_IF_ERROR(ConvertToUtf8());
  }
  return absl::OkStatus();
}

absl::Status InputBuffer::ConvertToUtf8() {
  char* input = unconverted_.data();
  size_t input_bytes_left = unconverted_.size();
  size_t output_bytes_left = 4 * input_bytes_left;
  buffer_.resize(buffer_.size() + output_bytes_left);
  char* output = buffer_.data() + buffer_.size() - output_bytes_left;
  const bool has_failed = iconv(converter_.get(), &input, &input_bytes_left, &output,
                                &output_bytes_left) == static_cast<size_t>(-1);
  // EINVAL means an incomplete multibyte sequence, which the next read will complete.
  if (has_failed && (errno != EINVAL || at_end_)) {
    return MakeInvalidArgumentError("byte {} is not {} text",
                                    bytes_read_ + 1 - static_cast<int64_t>(input_bytes_left),
                                    encoding_);
  }
  buffer_.resize(buffer_.size() - output_bytes_left);
  unconverted_.erase(0, unconverted_.size() - input_bytes_left);
  return absl::OkStatus();
}

}  // namespace fpd::csv
