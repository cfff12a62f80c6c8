// The encoding of a step in the journal. A record is self-contained and cheap to write.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "storage/format/block.h"
#include "storage/format/ids.h"
#include "storage/format/step_record.h"

namespace fpd::storage {

// The clock of Block::write_times_ms.
int64_t GetUnixTimeMs();

// Appends the encoded record, with the current time as its write time.
void PutRecord(SourceId source, const StepRecord& record, std::string& output);

struct RecordView {
  SourceId source = 0;
  int64_t step = 0;
  int64_t episode = 0;
  std::string_view bytes;  // The whole encoded record.
};

// Removes the first record from `records` and returns it.
RecordView ConsumeRecord(std::string_view& records);

// Decodes `record` as the next row of a session's block. The first row sets the table widths.
void AppendRecordRow(const RecordView& record, Block& block);

StepRecord ExtractStepRecord(const Block& block, size_t row);

}  // namespace fpd::storage
