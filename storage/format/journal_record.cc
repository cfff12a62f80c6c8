#include "storage/format/journal_record.h"

#include <chrono>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

#include "storage/format/bytes.h"

namespace fpd::storage {
namespace {

using RecordSize = uint32_t;

int64_t EncodeFlags(const StepRecord& record) {
  const auto bit_if = [](bool is_set, StepFlag flag) { return is_set ? int64_t{flag} : 0; };
  return bit_if(record.manual, kManual) | bit_if(record.setpoint_override, kSetpointOverride) |
         bit_if(!record.learn, kDoNotLearn) | bit_if(record.faulty, kFaulty) |
         bit_if(record.applied.empty(), kNoApplied) | bit_if(record.setpoint.empty(), kNoSetpoint) |
         int64_t{record.status} << kStatusShift;
}

// Appends `count` doubles from `bytes`, padded with NaN if `bytes` has fewer.
void AppendDoubles(std::string_view bytes, size_t count, std::vector<double>& values) {
  values.resize(values.size() + count, std::numeric_limits<double>::quiet_NaN());
  bytes.copy(reinterpret_cast<char*>(values.data() + values.size() - count),
             count * sizeof(double));
}

}  // namespace

int64_t GetUnixTimeMs() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

void PutRecord(SourceId source, const StepRecord& record, std::string& output) {
  const size_t start = output.size();
  PutFixed(RecordSize{0}, output);
  for (const int64_t field : {source, record.step, record.episode, EncodeFlags(record),
                              GetUnixTimeMs(), record.ideal_version}) {
    PutVarint(field, output);
  }
  PutFixed(record.time, output);
  PutString(record.ideal, output);
  for (const auto* values : {&record.states, &record.disturbances, &record.advised, &record.applied,
                             &record.setpoint, &record.preview}) {
    PutDoubles(*values, output);
  }
  const auto size = static_cast<RecordSize>(output.size() - start - sizeof(RecordSize));
  std::memcpy(output.data() + start, &size, sizeof size);
}

RecordView ConsumeRecord(std::string_view& records) {
  ByteReader reader(records);
  RecordView record{.bytes =
                        records.substr(0, sizeof(RecordSize) + reader.ReadFixed<RecordSize>())};
  for (int64_t* field : {&record.source, &record.step, &record.episode}) {
    *field = reader.ReadVarint();
  }
  records.remove_prefix(record.bytes.size());
  return record;
}

void AppendRecordRow(const RecordView& record, Block& block) {
  const bool is_first_row = block.size() == 0;
  ByteReader reader(record.bytes);
  reader.ReadFixed<RecordSize>();
  reader.ReadVarint();  // The source id.
  for (auto* column : {&block.steps, &block.episodes, &block.flags, &block.write_times_ms,
                       &block.ideal_versions}) {
    column->push_back(static_cast<int64_t>(reader.ReadVarint()));
  }
  block.times.push_back(reader.ReadFixed<double>());
  block.ideal_indices.push_back(block.InternIdealName(reader.ReadString()));
  for (Table* table : {&block.states, &block.disturbances, &block.advised}) {
    const std::string_view bytes = reader.ReadString();
    if (is_first_row) table->width = bytes.size() / sizeof(double);
    AppendDoubles(bytes, table->width, table->values);
  }
  block.actions.width = block.advised.width;
  block.setpoints.width = block.states.width;
  for (Table* table : {&block.actions, &block.setpoints}) {
    AppendDoubles(reader.ReadString(), table->width, table->values);
  }
  const std::string_view preview = reader.ReadString();
  AppendDoubles(preview, preview.size() / sizeof(double), block.previews);
  block.preview_ends.push_back(std::ssize(block.previews));
}

StepRecord ExtractStepRecord(const Block& block, size_t row) {
  const auto has_flag = [&](StepFlag flag) { return (block.flags[row] & flag) != 0; };
  const auto copy_values = [](std::span<const double> values, bool is_absent = false) {
    return std::vector(values.begin(), is_absent ? values.begin() : values.end());
  };
  return {.step = block.steps[row],
          .episode = block.episodes[row],
          .time = block.times[row],
          .states = copy_values(block.states[row]),
          .disturbances = copy_values(block.disturbances[row]),
          .applied = copy_values(block.actions[row], has_flag(kNoApplied)),
          .advised = copy_values(block.advised[row]),
          .setpoint = copy_values(block.setpoints[row], has_flag(kNoSetpoint)),
          .preview = copy_values(block.GetPreview(row)),
          .ideal = block.ideal_names[block.ideal_indices[row]],
          .ideal_version = block.ideal_versions[row],
          .status = static_cast<v1::Status>(block.flags[row] >> kStatusShift),
          .manual = has_flag(kManual),
          .setpoint_override = has_flag(kSetpointOverride),
          .learn = !has_flag(kDoNotLearn),
          .faulty = has_flag(kFaulty)};
}

}  // namespace fpd::storage
