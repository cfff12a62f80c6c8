// The primitive encodings from which journal records and chunks are built.
#pragma once

#include <xxhash.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace fpd::storage {

static_assert(std::endian::native == std::endian::little, "The format is little-endian.");

// Unsigned LEB128: seven bits per byte, least significant first.
inline void PutVarint(uint64_t value, std::string& output) {
  for (; value >= 0x80; value >>= 7) output.push_back(static_cast<char>(value | 0x80));
  output.push_back(static_cast<char>(value));
}

template <typename T>
void PutFixed(T value, std::string& output) {
  output.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// A varint length, followed by the bytes.
inline void PutString(std::string_view text, std::string& output) {
  PutVarint(text.size(), output);
  output.append(text);
}

inline void PutDoubles(std::span<const double> values, std::string& output) {
  PutString({reinterpret_cast<const char*>(values.data()), values.size_bytes()}, output);
}

// Reading past the end returns zeros and empty strings, and makes ok() false.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : remaining_(bytes) {}

  bool ok() const { return ok_; }
  bool empty() const { return remaining_.empty(); }

  std::string_view ReadBytes(size_t size) {
    if (size > remaining_.size()) {
      ok_ = false;
      remaining_ = {};
      return {};
    }
    const std::string_view bytes = remaining_.substr(0, size);
    remaining_.remove_prefix(size);
    return bytes;
  }

  template <typename T>
  T ReadFixed() {
    T value{};
    ReadBytes(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  uint64_t ReadVarint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = ReadFixed<uint8_t>();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

  std::string_view ReadString() { return ReadBytes(ReadVarint()); }

 private:
  std::string_view remaining_;
  bool ok_ = true;
};

inline uint64_t ComputeChecksum(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

inline void AppendChecksum(std::string& bytes) { PutFixed(ComputeChecksum(bytes), bytes); }

// Returns `bytes` without its trailing checksum, or nullopt if the checksum does not match.
inline std::optional<std::string_view> VerifyChecksum(std::string_view bytes) {
  if (bytes.size() < sizeof(uint64_t)) return std::nullopt;
  const std::string_view payload = bytes.substr(0, bytes.size() - sizeof(uint64_t));
  const auto checksum = ByteReader(bytes.substr(payload.size())).ReadFixed<uint64_t>();
  return checksum == ComputeChecksum(payload) ? std::optional(payload) : std::nullopt;
}

}  // namespace fpd::storage
