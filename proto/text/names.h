// The names of fields and enum values in YAML and JSON.
#pragma once

#include <google/protobuf/descriptor.h>

#include <string>
#include <string_view>
#include <vector>

namespace fpd::text {

// Returns the field's name, or its explicit `json_name`: Model.a has the key "A".
const std::string& GetFieldKey(const google::protobuf::FieldDescriptor& field);

// Returns the value's name in lower case, without its prefix: STRATEGY_EXACT is "exact".
std::string GetShortName(const google::protobuf::EnumValueDescriptor& value);

// Returns "did you mean precision?" if `unknown_name` has a small edit distance to one of `names`,
// and otherwise a list of `names`.
std::string SuggestName(std::string_view unknown_name, const std::vector<std::string>& names);

}  // namespace fpd::text
