// fpd identify.
#include <fmt/core.h>

#include <utility>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/requests.h"

namespace fpd::cli {
namespace {

struct IdentifyOptions {
  std::string environment;
  std::vector<std::string> sources;
  std::optional<std::int64_t> lags;
  bool coefficients = false;
};

std::string FormatWithStd(double value, double standard_deviation) {
  return fmt::format("{} +- {:.2g}", FormatNumber(value), standard_deviation);
}

std::string FormatTimePair(double dead_time, double lag_time) {
  return fmt::format("{:.1f}, {:.1f}", dead_time, lag_time);
}

// Prints a row per label and a column per state. Each cell combines an entry of both matrices,
// which have a row per state.
void PrintMatrixPair(const std::string& title, const std::vector<std::string>& labels,
                     const v1::Environment& environment, const v1::Matrix& values,
                     const v1::Matrix& second_values,
                     std::string (*format_cell)(double, double) = FormatWithStd) {
  std::vector<std::string> header = {title};
  header.insert(header.end(), environment.states().begin(), environment.states().end());
  Table table(header);
  for (int j = 0; j < std::ssize(labels); ++j) {
    std::vector<std::string> cells = {labels[j]};
    for (int i = 0; i < environment.states_size(); ++i) {
      const int index = i * static_cast<int>(values.columns()) + j;
      cells.push_back(format_cell(values.values(index), second_values.values(index)));
    }
    table.AddRow(cells);
  }
  PrintLine("");
  table.Print();
}

void PrintPredictionErrors(const v1::Environment& environment, const v1::IdentifyResponse& model) {
  Table table({"HELD-OUT ERROR", "ONE STEP", "FREE RUN", "REPEAT LAST"});
  for (int i = 0; i < model.one_step_error_size(); ++i) {
    table.AddRow({environment.states(i), FormatNumber(model.one_step_error(i)),
                  FormatNumber(model.free_run_error(i)), FormatNumber(model.repeat_last_error(i))});
  }
  PrintLine("");
  table.Print();
}

void PrintIdentifiedModel(const v1::Environment& environment, const v1::IdentifyResponse& model,
                          bool coefficients) {
  Table summary;
  summary.AddRow({"steps", std::to_string(model.steps())});
  summary.AddRow({"lags", std::to_string(model.lags())});
  summary.AddRow({environment.has_sample_time() ? "time constants (s)" : "time constants (steps)",
                  FormatNumbers(model.time_constants())});
  summary.AddRow({"noise std", FormatNumbers(model.noise_std())});
  summary.Print();

  if (model.has_steady_gains()) {
    std::vector<std::string> inputs(environment.actions().begin(), environment.actions().end());
    inputs.insert(inputs.end(), environment.disturbances().begin(),
                  environment.disturbances().end());
    PrintMatrixPair("STEADY GAIN", inputs, environment, model.steady_gains(),
                    model.steady_gain_std());
    if (model.has_dead_times()) {
      PrintMatrixPair("DEAD TIME, LAG", inputs, environment, model.dead_times(), model.lag_times(),
                      FormatTimePair);
    }
  }
  constexpr int kMaxDefaultCoefficientRows = 16;
  if (coefficients || model.regressors_size() <= kMaxDefaultCoefficientRows) {
    PrintMatrixPair("COEFFICIENT", {model.regressors().begin(), model.regressors().end()},
                    environment, model.coefficients(), model.coefficient_std());
  }
  if (model.one_step_error_size() > 0) PrintPredictionErrors(environment, model);
  if (model.warnings_size() > 0) PrintLine("");
  for (const std::string& warning : model.warnings()) PrintLine("warning: " + warning);
}

absl::Status IdentifyModel(const CommandContext& context, const IdentifyOptions& options) {
  v1::IdentifyRequest request;
  request.set_environment(options.environment);
  request.mutable_sources()->Assign(options.sources.begin(), options.sources.end());
  if (options.lags) {
    if (!std::in_range<std::uint32_t>(*options.lags)) {
      return MakeInvalidArgumentError("--lags is {}, which is out of range", *options.lags);
    }
    request.set_lags(static_cast<std::uint32_t>(*options.lags));
  }
  FPD_ASSIGN_OR_RETURN(const auto model,
                       context.client.Call(&v1::HistoryService::Stub::Identify, request));
  if (context.json) return PrintResult(context, model);
  FPD_ASSIGN_OR_RETURN(const auto stored, FetchEnvironment(context.client, options.environment));
  PrintIdentifiedModel(stored.environment(), model, options.coefficients);
  return absl::OkStatus();
}

}  // namespace

void AddIdentifyCommand(Command root) {
  auto options = std::make_shared<IdentifyOptions>();
  root.AddSubcommand("identify",
                     "Fit a linear ARX model to the history, and show its prediction errors",
                     "fpd identify oven\nfpd identify oven --source monday --lags 12 --json")
      .AddArgument("ENVIRONMENT", &options->environment, "The environment's name")
      .AddOption("--source NAME", &options->sources, "Only this session or import; may be repeated")
      .AddOption("--lags N", &options->lags,
                 "The number of lagged samples in the state. Default: selected from the data")
      .AddOption("--coefficients", &options->coefficients,
                 "List the coefficients even if there are many")
      .SetAction(
          [options](const CommandContext& context) { return IdentifyModel(context, *options); });
}

}  // namespace fpd::cli
