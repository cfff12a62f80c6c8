// Writes an export as CSV, from which Reader recovers exactly the same numbers.
#pragma once

#include <string>

#include "fpd/v1/environment.pb.h"
#include "fpd/v1/history.pb.h"

namespace fpd::csv {

std::string FormatCsvHeader(const v1::Environment& environment);

// Appends one line per row. Numbers have their shortest round-trip form, and NaN is an empty cell.
void AppendCsvRows(const v1::Environment& environment, const v1::ExportResponse& part,
                   std::string& csv);

}  // namespace fpd::csv
