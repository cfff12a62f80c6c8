#include "storage/format/block.h"

#include <algorithm>
#include <array>

namespace fpd::storage {
namespace {

constexpr std::array kTables = {&Block::states, &Block::disturbances, &Block::actions,
                                &Block::advised, &Block::setpoints};

template <typename T>
void AppendRange(const std::vector<T>& source, size_t begin, size_t end,
                 std::vector<T>& destination) {
  destination.insert(destination.end(), source.begin() + begin, source.begin() + end);
}

}  // namespace

size_t Block::FindRow(int64_t step) const {
  return std::ranges::lower_bound(steps, step) - steps.begin();
}

std::span<const double> Block::GetPreview(size_t row) const {
  const int64_t begin = row == 0 ? 0 : preview_ends[row - 1];
  return std::span(previews).subspan(begin, preview_ends[row] - begin);
}

int64_t Block::InternIdealName(std::string_view name) {
  const int64_t index = std::ranges::find(ideal_names, name) - ideal_names.begin();
  if (index == std::ssize(ideal_names)) ideal_names.emplace_back(name);
  return index;
}

bool Block::IsCompatible(const Block& other) const {
  const auto has_same_width = [&](auto table) {
    return (this->*table).width == (other.*table).width;
  };
  return size() == 0 || other.size() == 0 ||
         (is_session() == other.is_session() && std::ranges::all_of(kTables, has_same_width));
}

void Block::Clear() {
  for (auto* column : {&steps, &episodes, &flags, &write_times_ms, &ideal_indices, &ideal_versions,
                       &preview_ends}) {
    column->clear();
  }
  for (const auto table : kTables) (this->*table).values.clear();
  times.clear();
  previews.clear();
  ideal_names.clear();
}

void Block::AppendRows(const Block& other, size_t begin, size_t end) {
  if (begin >= end) return;
  for (const auto column :
       {&Block::steps, &Block::episodes, &Block::flags, &Block::write_times_ms}) {
    AppendRange(other.*column, begin, end, this->*column);
  }
  AppendRange(other.times, begin, end, times);
  for (const auto table : kTables) {
    const size_t width = (this->*table).width = (other.*table).width;
    AppendRange((other.*table).values, begin * width, end * width, (this->*table).values);
  }
  if (!other.is_session()) return;

  AppendRange(other.ideal_versions, begin, end, ideal_versions);
  for (size_t row = begin; row < end; ++row) {
    const int64_t other_index = other.ideal_indices[row];
    const bool is_same_ideal = row > begin && other_index == other.ideal_indices[row - 1];
    ideal_indices.push_back(is_same_ideal ? ideal_indices.back()
                                          : InternIdealName(other.ideal_names[other_index]));
    previews.append_range(other.GetPreview(row));
    preview_ends.push_back(std::ssize(previews));
  }
}

}  // namespace fpd::storage
