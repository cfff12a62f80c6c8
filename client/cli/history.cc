// fpd export, and fpd history list, show, delete, exclude, include and prune.
#include <cmath>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/requests.h"
#include "client/csv/times.h"
#include "client/csv/writer.h"

namespace fpd::cli {
namespace {

using HistoryStub = v1::HistoryService::Stub;

struct HistoryArguments {
  std::string environment;
  std::string source;
  std::vector<std::string> sources;
  std::vector<std::string> sessions;
  std::optional<std::int64_t> from_step;
  std::optional<std::int64_t> to_step;
  std::string from;
  std::string to;
  std::string before;
};

absl::StatusOr<double> ParseTimeOption(std::string_view option, const std::string& text) {
  csv::NumberReader number_reader('.', true);
  // The unit is inferred. Otherwise a Unix time in milliseconds would be a date in the far future,
  // and `prune --before` would delete every step.
  const absl::StatusOr<double> time =
      csv::TimeReader(std::nullopt, csv::DateOrder::kUnknown).ParseCell(text, number_reader);
  const bool lacks_date = csv::HasTimeOfDay(text) && !csv::HasDate(text);
  if (time.ok() && std::isfinite(*time) && !lacks_date) return *time;
  return MakeInvalidArgumentError(
      "{}: '{}' is neither seconds nor a date like 2024-03-14T09:30:00Z", option, text);
}

absl::StatusOr<v1::Selection> BuildSelection(const HistoryArguments& arguments) {
  v1::Selection selection;
  for (const auto* names : {&arguments.sources, &arguments.sessions}) {
    for (const std::string& name : *names) selection.add_sources(name);
  }
  if (arguments.from_step) selection.set_from_step(*arguments.from_step);
  if (arguments.to_step) selection.set_to_step(*arguments.to_step);
  if (!arguments.from.empty()) {
    FPD_ASSIGN_OR_RETURN(const double time, ParseTimeOption("--from", arguments.from));
    selection.set_from_time(time);
  }
  if (!arguments.to.empty()) {
    FPD_ASSIGN_OR_RETURN(const double time, ParseTimeOption("--to", arguments.to));
    selection.set_to_time(time);
  }
  return selection;
}

Command& AddRangeOptions(Command& command, HistoryArguments& arguments) {
  return command
      .AddOption("--from TIME", &arguments.from, "The first time: seconds, or a date in UTC")
      .AddOption("--to TIME", &arguments.to, "The last time")
      .AddOption("--from-step N", &arguments.from_step, "The first step")
      .AddOption("--to-step N", &arguments.to_step, "The last step");
}

absl::Status ExportHistory(const CommandContext& context, const HistoryArguments& arguments) {
  v1::ExportRequest request;
  request.set_environment(arguments.environment);
  FPD_ASSIGN_OR_RETURN(*request.mutable_selection(), BuildSelection(arguments));
  FPD_ASSIGN_OR_RETURN(const auto stored, FetchEnvironment(context.client, arguments.environment));
  const auto call_context = context.client.CreateContext(arguments.environment);
  const auto stream = context.client.CreateStub<HistoryStub>().Export(call_context.get(), request);
  // The header is printed with the first response, so that a rejected request prints nothing.
  std::string csv = context.json ? "" : csv::FormatCsvHeader(stored.environment());
  for (v1::ExportResponse response; stream->Read(&response); csv.clear()) {
    context.json ? PrintJson(response) : csv::AppendCsvRows(stored.environment(), response, csv);
    if (std::fwrite(csv.data(), 1, csv.size(), stdout) < csv.size()) return FlushOutput();
  }
  FPD_RETURN_IF_ERROR(context.client.ConvertStatus(stream->Finish()));
  fmt::print("{}", csv);
  return absl::OkStatus();
}

absl::StatusOr<v1::ListSourcesResponse> FetchSources(const CommandContext& context,
                                                     const std::string& environment) {
  v1::ListSourcesRequest request;
  request.set_environment(environment);
  return FetchAllPages(context.client, &HistoryStub::ListSources, request);
}

std::string FormatExcludedRanges(const v1::Source& source) {
  constexpr int kMaxPrintedRanges = 4;
  std::string text;
  for (int i = 0; i < std::min(source.excluded_size(), kMaxPrintedRanges); ++i) {
    const v1::StepRange& range = source.excluded(i);
    text += fmt::format("{}{}-{}", i > 0 ? ", " : "", range.first(), range.last());
  }
  return source.excluded_size() > kMaxPrintedRanges ? text + ", ..." : text;
}

absl::Status ListSources(const CommandContext& context, const HistoryArguments& arguments) {
  FPD_ASSIGN_OR_RETURN(const auto listing, FetchSources(context, arguments.environment));
  Table table({"NAME", "KIND", "STEPS", "EPISODES", "CREATED", "EXCLUDED STEPS"});
  for (const v1::Source& source : listing.sources()) {
    table.AddRow({source.name(), FormatEnumName(v1::SourceKind_Name(source.kind()), "SOURCE_KIND_"),
                  std::to_string(source.steps()), std::to_string(source.episodes()),
                  FormatDate(source.created()), FormatExcludedRanges(source)});
  }
  return PrintResult(context, listing, table);
}

absl::Status ShowSource(const CommandContext& context, const HistoryArguments& arguments) {
  FPD_ASSIGN_OR_RETURN(const auto listing, FetchSources(context, arguments.environment));
  for (const v1::Source& source : listing.sources()) {
    if (source.name() == arguments.source) return PrintResult(context, source);
  }
  return MakeNotFoundError("there is no session or import '{}'", arguments.source);
}

absl::Status DeleteSource(const CommandContext& context, const HistoryArguments& arguments) {
  v1::DeleteSourceRequest request;
  request.set_environment(arguments.environment);
  request.set_source(arguments.source);
  FPD_ASSIGN_OR_RETURN(const auto response,
                       context.client.Call(&HistoryStub::DeleteSource, request));
  return PrintResult(context, response, "deleted " + arguments.source + " and its steps");
}

absl::Status ExcludeSteps(const CommandContext& context, const HistoryArguments& arguments,
                          bool include) {
  v1::ExcludeRequest request;
  request.set_environment(arguments.environment);
  request.set_include(include);
  FPD_ASSIGN_OR_RETURN(*request.mutable_selection(), BuildSelection(arguments));
  FPD_ASSIGN_OR_RETURN(const auto response, context.client.Call(&HistoryStub::Exclude, request));
  if (response.steps() == 0) return MakeNotFoundError("no stored step lies in that range");
  return PrintResult(
      context, response,
      fmt::format("{} steps are now {}", response.steps(), include ? "included" : "excluded"));
}

absl::Status PruneSteps(const CommandContext& context, const HistoryArguments& arguments) {
  if (arguments.before.empty()) {
    return MakeInvalidArgumentError(
        "--before: is required; it is the time from which steps are kept");
  }
  v1::PruneRequest request;
  request.set_environment(arguments.environment);
  FPD_ASSIGN_OR_RETURN(const double before, ParseTimeOption("--before", arguments.before));
  request.set_before(before);
  FPD_ASSIGN_OR_RETURN(const auto response, context.client.Call(&HistoryStub::Prune, request));
  return PrintResult(context, response, fmt::format("deleted {} steps", response.steps()));
}

}  // namespace

void AddExportCommand(Command root) {
  auto arguments = std::make_shared<HistoryArguments>();
  Command command =
      root.AddSubcommand("export", "Print an environment's history as CSV, in the format of import",
                         "fpd export oven > oven.csv\n"
                         "fpd export oven --session line-2 --from 2024-03-14 --to 2024-03-15");
  command.AddArgument("ENVIRONMENT", &arguments->environment, "The environment's name")
      .AddOption("--session NAME", &arguments->sessions, "Only this session; may be repeated")
      .AddOption("--source NAME", &arguments->sources,
                 "Only this session or import; may be repeated");
  AddRangeOptions(command, *arguments).SetAction([arguments](const CommandContext& context) {
    return ExportHistory(context, *arguments);
  });
}

void AddHistoryCommands(Command root) {
  auto arguments = std::make_shared<HistoryArguments>();
  Command group = root.AddSubcommand("history", "List, delete, exclude and prune stored steps",
                                     "fpd history list oven");
  const auto add_subcommand = [&](const char* name, const char* summary,
                                  const char* example_arguments, auto action) {
    Command command = group.AddSubcommand(
        name, summary, fmt::format("fpd history {} oven{}", name, example_arguments));
    command.AddArgument("ENVIRONMENT", &arguments->environment, "The environment's name")
        .SetAction([arguments, action](const CommandContext& context) {
          return action(context, *arguments);
        });
    return command;
  };
  add_subcommand("list", "List the sessions and imports", "", ListSources);
  add_subcommand("show", "Show a session's or an import's size and exclusions", " monday.csv",
                 ShowSource)
      .AddArgument("SOURCE", &arguments->source, "The name of the session or import");
  add_subcommand("delete", "Undo an import, or delete a session with its steps", " monday.csv",
                 DeleteSource)
      .AddArgument("SOURCE", &arguments->source, "The name of the session or import");
  for (const bool include : {false, true}) {
    Command command = add_subcommand(
        include ? "include" : "exclude",
        include ? "Undo an exclusion" : "Exclude steps from learning",
        " line-2 --from '2024-03-14 09:30' --to '2024-03-14 09:40'",
        [include](const CommandContext& context, const HistoryArguments& parsed_arguments) {
          return ExcludeSteps(context, parsed_arguments, include);
        });
    command.AddArgument("SOURCE", &arguments->sources, "Sessions or imports");
    AddRangeOptions(command, *arguments);
  }
  add_subcommand("prune", "Delete old steps permanently", " --before 2024-01-01", PruneSteps)
      .AddOption("--before TIME", &arguments->before, "Delete the steps stored before this date");
}

}  // namespace fpd::cli
