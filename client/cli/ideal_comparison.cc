#include "client/cli/ideal_comparison.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "client/cli/output.h"
#include "client/cli/requests.h"
#include "client/simulation/conversion.h"
#include "proto/text/write.h"

namespace fpd::cli {
namespace {

using NameList = google::protobuf::RepeatedPtrField<std::string>;
// Maps an entry's label to its value in each ideal. An entry that an ideal lacks is zero there.
using EntryMap = std::map<std::string, std::array<double, 2>>;

// Adds the entries of `distribution`, which is the "state" or "action" `component` of an ideal.
void CollectEntries(const std::string& component, const control::GaussianIdeal& distribution,
                    const NameList& signal_names, const NameList& state_names, int ideal_index,
                    EntryMap& entries) {
  // An absent action mean is not zero: the server derives it from the steady state.
  const double default_mean = component == "action" ? NAN : 0;
  for (int i = 0; i < signal_names.size(); ++i) {
    const std::string prefix = fmt::format("{} {}: ", component, signal_names[i]);
    entries[prefix + "mean"][ideal_index] =
        distribution.mean ? (*distribution.mean)(i) : default_mean;
    for (int j = 0; j < signal_names.size(); ++j) {
      if (signal_names[j] < signal_names[i]) continue;  // The matrix is symmetric.
      const std::string label = i == j ? "precision" : "precision with " + signal_names[j];
      entries[prefix + label][ideal_index] = distribution.precision(i, j);
    }
    for (int j = 0; j < state_names.size(); ++j) {
      entries[fmt::format("{}feedback from {}", prefix, state_names[j])][ideal_index] =
          distribution.feedback(i, j);
    }
  }
}

bool HasEqualValues(const EntryMap::value_type& entry) {
  const auto [first, second] = entry.second;
  return (std::isnan(first) && std::isnan(second)) ||
         std::abs(first - second) <= 1e-12 * std::abs(first);
}

}  // namespace

absl::Status PrintIdealComparison(const v1::Spec& first, const v1::Spec& second, bool json) {
  EntryMap entries;
  for (const int ideal_index : {0, 1}) {
    const v1::Spec& spec = ideal_index == 0 ? first : second;
    const v1::Environment& environment = spec.environment();
    FPD_ASSIGN_OR_RETURN(const auto ideal, simulation::ConvertIdeal(spec.ideal(), environment));
    const NameList& states = environment.states();
    CollectEntries("state", ideal.state, states, states, ideal_index, entries);
    CollectEntries("action", ideal.action, environment.actions(), states, ideal_index, entries);
  }
  std::erase_if(entries, HasEqualValues);

  if (json) {
    std::vector<std::string> differences;
    for (const auto& [label, values] : entries) {
      differences.push_back(
          fmt::format(R"({{"entry":{},"first":{},"second":{}}})", text::FormatJsonString(label),
                      text::FormatJsonNumber(values[0]), text::FormatJsonNumber(values[1])));
    }
    fmt::print("{{\"differences\":[{}]}}\n", fmt::join(differences, ","));
  } else if (entries.empty()) {
    PrintLine("the ideals are equivalent");
  } else {
    Table table({"", FormatIdealRef(first.ideal().name(), first.ideal().version()),
                 FormatIdealRef(second.ideal().name(), second.ideal().version())});
    for (const auto& [label, values] : entries) {
      table.AddRow({label, FormatNumber(values[0]), FormatNumber(values[1])});
    }
    table.Print();
  }
  return absl::OkStatus();
}

}  // namespace fpd::cli
