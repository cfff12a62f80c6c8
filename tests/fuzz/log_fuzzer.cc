// Fuzzes the CSV log reader.
#include <cstdint>
#include <sstream>
#include <string>

#include "client/csv/reader.h"
#include "tests/fuzz/invariant.h"

namespace fpd::fuzz {
namespace {

void FuzzLog(const std::string& text, const csv::ReadOptions& options) {
  v1::Environment tank;
  tank.add_states("level");
  tank.add_states("flow");
  tank.add_actions("valve");

  std::istringstream stream(text);
  auto reader = csv::Reader::Open(stream, tank, options);
  if (!reader.ok()) return;
  for (v1::Rows rows; reader->ReadBatch(rows).value_or(false);) {
    const int row_count = rows.actions_size();
    const auto is_empty_or_full = [row_count](int size) { return size == 0 || size == row_count; };
    CheckInvariant(rows.states_size() == 2 * row_count && is_empty_or_full(rows.times_size()) &&
                       is_empty_or_full(rows.episodes_size()) &&
                       is_empty_or_full(rows.steps_size()) &&
                       is_empty_or_full(rows.excluded_size()),
                   "all columns have the same row count");
  }
  reader->GetNotes();
}

}  // namespace
}  // namespace fpd::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  fpd::fuzz::FuzzLog(text, {});
  fpd::fuzz::FuzzLog(text,
                     {.columns = {{"time", "1"}, {"level", "2"}, {"flow", "3"}, {"valve", "4"}},
                      .encoding = size % 8 == 0 ? "UTF-16" : ""});
  return 0;
}
