// The column names of a log, for both reading and writing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fpd/v1/environment.pb.h"

namespace fpd::csv {

// Returns the names of the states, the disturbances and the actions, in that order.
std::vector<std::string> GetSignalNames(const v1::Environment& environment);

// How closely a header cell matches a name, from worst to best. Normalization ignores case,
// whitespace and punctuation; kIgnoringUnit also ignores a bracketed suffix.
enum class HeaderMatch { kNone, kIgnoringUnit, kNormalized, kExact };
HeaderMatch MatchHeader(std::string_view header, std::string_view name);

// Returns "ms" for each of "Time (ms)", "Time [ms]", "time/ms" and "time_ms".
std::string_view ExtractUnit(std::string_view header);

// Returns the header of a metadata column: `label`, prefixed with "fpd_" until no signal matches.
std::string MakeLabelHeader(std::string label, const std::vector<std::string>& signals);

// Escapes `text` so that a spreadsheet displays it as text and does not evaluate it as a formula.
std::string FormatTextCell(std::string_view text);

}  // namespace fpd::csv
