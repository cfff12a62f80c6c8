// The first rows of a log, from which its CSV dialect is inferred.
#pragma once

#include <string_view>
#include <vector>

#include "client/csv/splitter.h"

namespace fpd::csv {

struct Sample {
  struct Line : Row {
    size_t offset = 0;   // In bytes, from the start of the text.
    int64_t number = 0;  // 1-based.
    size_t numeric_cell_count = 0;
  };

  char separator = ',';
  std::vector<Line> lines;  // Blank lines are omitted.
  size_t width = 0;         // The most frequent cell count among the data rows.
  // The index in `lines` of the first run of consecutive data rows with `width` cells. Titles and
  // headers precede it.
  size_t data_start = 0;

  bool IsDataLine(const Line& line) const { return line.numeric_cell_count >= 2 && line[0] != "#"; }
};

// Splits the start of `text` with the separator that gives the most regular numeric table.
Sample SampleLog(std::string_view text);

}  // namespace fpd::csv
