// fpd apply and fpd design.
#include <cmath>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/private_server.h"
#include "client/cli/requests.h"

namespace fpd::cli {
namespace {

constexpr int kMaxPrintedRows = 12;  // For gains and poles. --json prints all.

absl::Status ApplySpec(const CommandContext& context, const std::string& path) {
  v1::ApplyRequest request;
  FPD_ASSIGN_OR_RETURN(*request.mutable_spec(), LoadSpec(path));
  FPD_ASSIGN_OR_RETURN(const v1::ApplyResponse applied,
                       context.client.Call(&v1::EnvironmentService::Stub::Apply, request));
  if (context.json) {
    PrintJson(applied);
    return absl::OkStatus();
  }
  const auto describe_change = [](bool changed) { return changed ? "stored" : "unchanged"; };
  PrintLine(fmt::format("environment {}, revision {}: {}", applied.environment().name(),
                        applied.environment().revision(),
                        describe_change(applied.environment_changed())));
  if (applied.has_ideal()) {
    PrintLine(fmt::format("ideal {}, version {}: {}", applied.ideal().name(),
                          applied.ideal().version(), describe_change(applied.ideal_changed())));
  }
  return absl::OkStatus();
}

// The gain's columns are the measured states, unless the rule has an augmented or estimated state.
std::vector<std::string> GetGainColumnNames(const v1::Matrix& gain,
                                            const v1::Environment& environment) {
  const v1::Model& model = environment.model();
  if (static_cast<int>(gain.columns()) == environment.states_size() && !model.has_c()) {
    return {environment.states().begin(), environment.states().end()};
  }
  std::vector<std::string> columns(gain.columns());
  for (unsigned j = 0; j < gain.columns(); ++j) columns[j] = fmt::format("rule_state[{}]", j);
  return columns;
}

// Prints a row per state and a column per action, because there are usually more states.
void PrintRule(const v1::DesignResponse& design, const v1::Environment& environment) {
  const int action_count = environment.actions_size();
  std::vector<std::string> header = {""};
  header.insert(header.end(), environment.actions().begin(), environment.actions().end());
  Table table(header);
  const auto add_row = [&](const std::string& label, const auto& get_value) {
    std::vector<std::string> row = {label};
    for (int i = 0; i < action_count; ++i) row.push_back(FormatNumber(get_value(i)));
    table.AddRow(row);
  };
  const std::vector<std::string> state_names = GetGainColumnNames(design.gain(), environment);
  for (int j = 0; j < std::ssize(state_names); ++j) {
    if (j == kMaxPrintedRows) {
      table.AddRow({fmt::format("and {} more in --json", state_names.size() - j)});
      break;
    }
    add_row("gain on " + state_names[j],
            [&](int i) { return design.gain().values(i * state_names.size() + j); });
  }
  if (design.offset_size() == action_count) {
    add_row("offset", [&](int i) { return design.offset(i); });
  }
  if (design.covariance().values_size() == action_count * action_count) {
    add_row("spread of a sample (std)",
            [&](int i) { return std::sqrt(design.covariance().values(i * action_count + i)); });
  }
  if (design.action_std_sampled_size() == action_count &&
      design.action_std_mean_size() == action_count) {
    add_row("movement, sampled actions (std)", [&](int i) { return design.action_std_sampled(i); });
    add_row("movement, mean actions (std)", [&](int i) { return design.action_std_mean(i); });
  }
  table.Print();
}

void PrintClosedLoop(const v1::DesignResponse& design) {
  Table table;
  table.AddRow(
      {"strategy", FormatEnumName(v1::Strategy_Name(design.options().strategy()), "STRATEGY_")});
  if (design.has_cost()) table.AddRow({"expected cost", FormatNumber(design.cost()) + " a step"});
  for (int i = 0; i < static_cast<int>(design.poles().rows()); ++i) {
    if (i == kMaxPrintedRows) {
      table.AddRow({"", fmt::format("and {} more in --json", design.poles().rows() - i)});
      break;
    }
    const double real = design.poles().values(2 * i);
    const double imaginary = design.poles().values(2 * i + 1);
    const std::string complex_suffix =
        fmt::format(" {} {}i, of size {}", imaginary < 0 ? '-' : '+',
                    FormatNumber(std::abs(imaginary)), FormatNumber(std::hypot(real, imaginary)));
    table.AddRow(
        {i == 0 ? "poles" : "", FormatNumber(real) + (imaginary == 0 ? "" : complex_suffix)});
  }
  if (design.status() > v1::STATUS_OK) {
    table.AddRow({FormatEnumName(v1::Status_Name(design.status()), "STATUS_"), design.note()});
  }
  table.Print();
}

absl::Status DesignController(const CommandContext& context, const std::string& path) {
  v1::DesignRequest request;
  FPD_ASSIGN_OR_RETURN(*request.mutable_spec(), LoadSpec(path));
  return RunWithAvailableServer(context, [&](const Client& client) -> absl::Status {
    FPD_ASSIGN_OR_RETURN(const v1::DesignResponse design,
                         client.Call(&v1::SessionService::Stub::Design, request));
    for (const std::string& notice : design.notices()) PrintDiagnostic(notice);
    if (context.json) {
      PrintJson(design);
      return absl::OkStatus();
    }
    FPD_ASSIGN_OR_RETURN(const auto stored,
                         FetchEnvironment(client, request.spec().environment().name()));
    PrintLine("action ~ N(offset - gain * state, spread^2)");
    PrintLine("");
    PrintRule(design, stored.environment());
    PrintLine("");
    PrintClosedLoop(design);
    return absl::OkStatus();
  });
}

}  // namespace

void AddDesignCommands(Command root) {
  auto path = std::make_shared<std::string>();
  root.AddSubcommand("apply", "Create or update a spec's environment and ideal",
                     "fpd apply helicopter.yaml")
      .AddArgument("SPEC", path.get(), "A YAML or JSON file, or - for standard input")
      .SetAction([path](const CommandContext& context) { return ApplySpec(context, *path); });
  root.AddSubcommand(
          "design",
          "Apply a spec, and show its rule, closed-loop poles, cost and actuator movement",
          "fpd design helicopter.yaml\nfpd design helicopter.yaml --json")
      .AddArgument("SPEC", path.get(), "A YAML or JSON file, or - for standard input")
      .SetAction(
          [path](const CommandContext& context) { return DesignController(context, *path); });
}

}  // namespace fpd::cli
