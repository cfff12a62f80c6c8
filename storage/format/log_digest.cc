#include "storage/format/log_digest.h"

#include <vector>

#include "storage/format/bytes.h"

namespace fpd::storage {

LogDigest::LogDigest() {
  for (auto& state : hash_states_) {
    state.reset(XXH3_createState(), XXH3_freeState);
    XXH3_128bits_reset(state.get());
  }
}

void LogDigest::AddRows(const Block& rows, size_t begin, size_t end) {
  const auto hash_values = [&]<typename T>(size_t index, const std::vector<T>& values,
                                           size_t width) {
    XXH3_128bits_update(hash_states_[index].get(), values.data() + begin * width,
                        (end - begin) * width * sizeof(T));
  };
  hash_values(0, rows.episodes, 1);
  for (size_t index = 1; const Table* table : {&rows.states, &rows.disturbances, &rows.actions}) {
    hash_values(index++, table->values, table->width);
  }
}

std::string LogDigest::GetBytes() const {
  std::string bytes;
  for (const auto& state : hash_states_) PutFixed(XXH3_128bits_digest(state.get()), bytes);
  return bytes;
}

}  // namespace fpd::storage
