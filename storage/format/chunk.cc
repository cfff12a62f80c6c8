#include "storage/format/chunk.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#include "storage/format/bytes.h"

namespace fpd::storage {
namespace {

// Bounds the allocation that a corrupt chunk can cause. Valid chunks are far smaller.
constexpr uint64_t kMaxCellCount = 1 << 21;

// The bit patterns of one column's values.
using Words = std::vector<uint64_t>;

// Sensors and logs produce decimals such as 20.83, whose bit patterns compress badly but which are
// small integers in decimal fixed point. A column's scale index selects its scale factor here;
// index 0 means that the column is not fixed point.
constexpr std::array<double, 16> kScales = {0,   1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,
                                            1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};

uint64_t FromFixedPoint(uint64_t integer, size_t scale_index) {
  return std::bit_cast<uint64_t>(static_cast<double>(static_cast<int64_t>(integer)) /
                                 kScales[scale_index]);
}

// Returns the integer that FromFixedPoint maps to exactly `word`, if there is one.
std::optional<uint64_t> ToFixedPoint(uint64_t word, size_t scale_index) {
  const double value = std::bit_cast<double>(word) * kScales[scale_index];
  if (!(std::abs(value) < 1e15)) return std::nullopt;
  const auto integer =
      static_cast<uint64_t>(static_cast<int64_t>(value + std::copysign(0.5, value)));
  return FromFixedPoint(integer, scale_index) == word ? std::optional(integer) : std::nullopt;
}

// Converts `words` to fixed point and returns the smallest scale index that is exact for all of
// them. If there is none, it returns 0 and leaves `words` unchanged.
size_t ConvertToFixedPoint(Words& words) {
  Words integers(words.size());
  size_t scale_index = 1;
  for (size_t row = 0; row < words.size();) {
    if (const std::optional<uint64_t> integer = ToFixedPoint(words[row], scale_index)) {
      integers[row++] = *integer;
      continue;
    }
    while (scale_index < kScales.size() && !ToFixedPoint(words[row], scale_index)) ++scale_index;
    if (scale_index == kScales.size()) return 0;
    row = 0;
  }
  words.swap(integers);
  return scale_index;
}

// Zigzag coding maps signed integers of small magnitude to small unsigned integers.
uint64_t EncodeZigzag(uint64_t value) { return (value << 1) ^ (0 - (value >> 63)); }
uint64_t DecodeZigzag(uint64_t code) { return (code >> 1) ^ (0 - (code & 1)); }

// Delta-encodes a column, and overwrites `words`. The layout is the first word, a header byte with
// the scale index and the byte width of the deltas, a bitmap of the rows whose delta is nonzero,
// and those deltas.
void PutColumn(Words& words, std::string& output) {
  const size_t scale_index = ConvertToFixedPoint(words);
  PutFixed(words[0], output);
  uint64_t previous = words[0];
  uint64_t used_bits = 0;
  for (uint64_t& word : words) {
    word = EncodeZigzag(word - std::exchange(previous, word));
    used_bits |= word;
  }
  const size_t delta_width = (std::bit_width(used_bits) + 7) / 8;
  output.push_back(static_cast<char>(scale_index << 4 | delta_width));
  if (delta_width == 0) return;

  const size_t start = output.size();
  const size_t bitmap_size = (words.size() + 7) / 8;
  output.resize(start + bitmap_size + words.size() * delta_width + sizeof(uint64_t));
  char* const bitmap = output.data() + start;
  char* next = bitmap + bitmap_size;
  size_t row = 0;
  for (const uint64_t word : words) {
    std::memcpy(next, &word, sizeof word);
    next += word != 0 ? delta_width : 0;
    bitmap[row / 8] |= static_cast<char>(static_cast<int>(word != 0) << (row % 8));
    ++row;
  }
  output.resize(next - output.data());
}

// Loads whole words, so eight readable bytes must follow the input. The checksum provides them.
void ReadColumn(ByteReader& reader, Words& words) {
  auto value = reader.ReadFixed<uint64_t>();
  const size_t header = reader.ReadFixed<uint8_t>();
  const size_t scale_index = header >> 4;
  const size_t delta_width = std::min(header & 15, sizeof value);
  const std::string_view bitmap = reader.ReadBytes(delta_width == 0 ? 0 : (words.size() + 7) / 8);
  size_t delta_count = 0;
  for (const char byte : bitmap) delta_count += std::popcount(static_cast<uint8_t>(byte));
  const char* next = reader.ReadBytes(delta_count * delta_width).data();
  if (delta_width == 0 || !reader.ok()) {
    std::ranges::fill(words, scale_index == 0 ? value : FromFixedPoint(value, scale_index));
    return;
  }
  const uint64_t width_mask = ~uint64_t{0} >> (64 - 8 * delta_width);
  size_t row = 0;
  for (uint64_t& word : words) {
    const uint64_t presence_mask = 0 - static_cast<uint64_t>((bitmap[row / 8] >> (row % 8)) & 1);
    uint64_t code = 0;
    std::memcpy(&code, next, sizeof code);
    next += delta_width & presence_mask;
    value += DecodeZigzag(code & width_mask & presence_mask);
    word = scale_index == 0 ? value : FromFixedPoint(value, scale_index);
    ++row;
  }
}

// Calls `visit(values, width, column, predict)` for each column, in the order of the format. A row
// is stored as its word minus `predict(row)`, which may depend on earlier columns.
template <typename BlockType, typename Visitor>
void ForEachColumn(BlockType& block, bool is_session, Visitor visit) {
  const auto predict_zero = [](size_t) { return uint64_t{0}; };
  const auto visit_table = [&](auto& table) {
    for (size_t i = 0; i < table.width; ++i) visit(table.values, table.width, i, predict_zero);
  };
  visit(block.steps, 1, 0, [](size_t row) { return uint64_t{row}; });
  for (auto* column : {&block.episodes, &block.flags, &block.write_times_ms}) {
    visit(*column, 1, 0, predict_zero);
  }
  visit(block.times, 1, 0, predict_zero);
  visit_table(block.states);
  visit_table(block.disturbances);
  if (!is_session) {
    visit_table(block.actions);
    return;
  }
  visit_table(block.advised);
  visit_table(block.setpoints);
  for (size_t i = 0; i < block.actions.width; ++i) {
    visit(block.actions.values, block.actions.width, i, [&](size_t row) {
      return row == 0 ? 0 : std::bit_cast<uint64_t>(block.advised[row - 1][i]);
    });
  }
  for (auto* column : {&block.ideal_indices, &block.ideal_versions, &block.preview_ends}) {
    visit(*column, 1, 0, predict_zero);
  }
}

bool IsConsistent(const Block& block) {
  const auto is_valid_index = [&](int64_t index) {
    return index >= 0 && index < std::ssize(block.ideal_names);
  };
  const std::vector<int64_t>& ends = block.preview_ends;
  return block.steps.front() >= 0 &&
         std::ranges::adjacent_find(block.steps, std::greater_equal()) == block.steps.end() &&
         std::ranges::all_of(block.ideal_indices, is_valid_index) && std::ranges::is_sorted(ends) &&
         (ends.empty() || (ends.front() >= 0 && ends.back() == std::ssize(block.previews)));
}

std::optional<Block> DecodePayload(std::string_view payload) {
  ByteReader reader(payload);
  Block block;
  const uint64_t row_count = reader.ReadVarint();
  if (row_count == 0) return std::nullopt;
  for (Table* table : {&block.states, &block.disturbances, &block.actions}) {
    table->width = reader.ReadVarint();
    if (std::max<uint64_t>(table->width, 1) > kMaxCellCount / row_count) return std::nullopt;
  }
  for (uint64_t name_count = reader.ReadVarint(); name_count > 0 && reader.ok(); --name_count) {
    block.ideal_names.emplace_back(reader.ReadString());
  }
  const bool is_session = !block.ideal_names.empty();
  block.advised.width = is_session ? block.actions.width : 0;
  block.setpoints.width = is_session ? block.states.width : 0;
  for (ByteReader previews(reader.ReadString()); !previews.empty();) {
    block.previews.push_back(previews.ReadFixed<double>());
  }
  Words words(row_count);
  ForEachColumn(block, is_session,
                [&]<typename T>(std::vector<T>& values, size_t width, size_t column, auto predict) {
                  ReadColumn(reader, words);
                  values.resize(row_count * width);
                  for (size_t row = 0; row < row_count; ++row) {
                    values[row * width + column] = std::bit_cast<T>(words[row] + predict(row));
                  }
                });
  if (!reader.ok() || !IsConsistent(block)) return std::nullopt;
  return block;
}

}  // namespace

Chunk EncodeChunk(const Block& block) {
  Chunk chunk{.first_step = block.steps.front(), .last_step = block.steps.back()};
  for (const double time : block.times) {
    chunk.min_time = std::fmin(chunk.min_time, time);
    chunk.max_time = std::fmax(chunk.max_time, time);
  }
  std::string& output = chunk.data;
  for (const size_t count : {block.size(), block.states.width, block.disturbances.width,
                             block.actions.width, block.ideal_names.size()}) {
    PutVarint(count, output);
  }
  for (const std::string& name : block.ideal_names) PutString(name, output);
  PutDoubles(block.previews, output);
  Words words(block.size());
  ForEachColumn(block, block.is_session(),
                [&](const auto& values, size_t width, size_t column, auto predict) {
                  for (size_t row = 0; row < words.size(); ++row) {
                    words[row] =
                        std::bit_cast<uint64_t>(values[row * width + column]) - predict(row);
                  }
                  PutColumn(words, output);
                });
  AppendChecksum(output);
  return chunk;
}

std::optional<Block> DecodeChunk(std::string_view data) {
  return VerifyChecksum(data).and_then(DecodePayload);
}

}  // namespace fpd::storage
