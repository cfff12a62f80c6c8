// fpd ideals: the commands that manage stored ideals.
#include <thread>

#include "client/cli/commands.h"
#include "client/cli/ideal_comparison.h"
#include "client/cli/output.h"
#include "client/cli/requests.h"

namespace fpd::cli {
namespace {

using IdealStub = v1::IdealService::Stub;

// Shared by all the subcommands; each declares the arguments that it takes.
struct IdealArguments {
  std::string environment;
  std::string name;
  std::string other_name;
  std::string other_environment;
  std::string file;
  std::string description;
  std::vector<std::string> merged_ideals;
  std::vector<std::string> sources;
  std::vector<double> weights;
  std::optional<std::int64_t> if_latest;
  std::optional<std::int64_t> after_version;
  std::optional<std::int64_t> max_version_count;
};

template <typename Request>
Request MakeIdealRequest(const IdealArguments& arguments) {
  Request request;
  request.set_environment(arguments.environment);
  request.set_name(arguments.name);
  return request;
}

std::string FormatParents(const v1::Ideal& ideal) {
  std::string text;
  for (const v1::IdealRef& parent : ideal.parents()) {
    text += (text.empty() ? "" : ", ") + FormatIdealRef(parent.name(), parent.version());
  }
  return text;
}

// If the spec's ideal does not name its signals, copies the names from the spec's environment.
void FillSignalNames(v1::Spec& spec) {
  v1::Ideal& ideal = *spec.mutable_ideal();
  if (ideal.has_state() && ideal.state().signals().empty()) {
    *ideal.mutable_state()->mutable_signals() = spec.environment().states();
  }
  if (ideal.has_action() && ideal.action().signals().empty()) {
    *ideal.mutable_action()->mutable_signals() = spec.environment().actions();
  }
}

// Returns the ideal with its environment. The ideal names its signals, so that it is portable to
// other environments.
absl::StatusOr<v1::Spec> FetchIdealSpec(const Client& client, const std::string& environment,
                                        const std::string& name) {
  v1::GetIdealRequest request;
  request.set_environment(environment);
  *request.mutable_ideal() = ParseIdealRef(name);
  FPD_ASSIGN_OR_RETURN(const auto found, client.Call(&IdealStub::GetIdeal, request));
  FPD_ASSIGN_OR_RETURN(const auto stored, FetchEnvironment(client, environment));
  v1::Spec spec;
  *spec.mutable_ideal() = found.ideal();
  *spec.mutable_environment() = stored.environment();
  FillSignalNames(spec);
  return spec;
}

template <typename Response>
absl::Status PrintPublishedIdeal(const CommandContext& context,
                                 const absl::StatusOr<Response>& response) {
  FPD_RETURN_IF_ERROR(response.status());
  const v1::Ideal& ideal = response->ideal();
  return PrintResult(context, ideal, "published " + FormatIdealRef(ideal.name(), ideal.version()));
}

absl::Status ListIdeals(const CommandContext& context, const IdealArguments& arguments) {
  FPD_ASSIGN_OR_RETURN(const auto listing,
                       FetchAllPages(context.client, &IdealStub::ListIdeals,
                                     MakeIdealRequest<v1::ListIdealsRequest>(arguments)));
  Table table({"NAME", "VERSION", "CREATED", "AUTHOR", "PARENTS", "DESCRIPTION"});
  for (const v1::Ideal& ideal : listing.ideals()) {
    table.AddRow({ideal.name(), std::to_string(ideal.version()), FormatDate(ideal.created()),
                  ideal.author(), FormatParents(ideal), ideal.description()});
  }
  return PrintResult(context, listing, table);
}

absl::Status ShowIdeal(const CommandContext& context, const IdealArguments& arguments) {
  FPD_ASSIGN_OR_RETURN(const auto spec,
                       FetchIdealSpec(context.client, arguments.environment, arguments.name));
  return PrintResult(context, spec.ideal());
}

absl::Status CompareIdeals(const CommandContext& context, const IdealArguments& arguments) {
  const std::string& second_environment =
      arguments.other_environment.empty() ? arguments.environment : arguments.other_environment;
  FPD_ASSIGN_OR_RETURN(const auto first,
                       FetchIdealSpec(context.client, arguments.environment, arguments.name));
  FPD_ASSIGN_OR_RETURN(const auto second,
                       FetchIdealSpec(context.client, second_environment, arguments.other_name));
  return PrintIdealComparison(first, second, context.json);
}

absl::Status ExportIdeal(const CommandContext& context, const IdealArguments& arguments) {
  FPD_ASSIGN_OR_RETURN(v1::Spec spec,
                       FetchIdealSpec(context.client, arguments.environment, arguments.name));
  spec.clear_environment();
  ClearProvenance(*spec.mutable_ideal());
  return PrintResult(context, spec);
}

absl::Status PublishIdeal(const CommandContext& context, const IdealArguments& arguments) {
  FPD_ASSIGN_OR_RETURN(v1::Spec spec, LoadSpec(arguments.file));
  if (!spec.has_ideal()) return MakeInvalidArgumentError("{}: has no `ideal`", arguments.file);
  FillSignalNames(spec);
  v1::PublishIdealRequest request;
  request.set_environment(arguments.environment);
  v1::Ideal& ideal = *request.mutable_ideal() = spec.ideal();
  if (!arguments.name.empty()) ideal.set_name(arguments.name);
  if (!arguments.description.empty()) ideal.set_description(arguments.description);
  if (arguments.if_latest) request.set_if_latest(*arguments.if_latest);
  return PrintPublishedIdeal(context, context.client.Call(&IdealStub::PublishIdeal, request));
}

// After the first successful call, a broken stream is reopened from the last version received.
absl::Status WatchIdeal(const CommandContext& context, const IdealArguments& arguments) {
  if (arguments.max_version_count.value_or(1) < 1) {
    return MakeInvalidArgumentError("--count: must be at least 1, not {}",
                                    *arguments.max_version_count);
  }
  FPD_RETURN_IF_ERROR(FetchEnvironment(context.client, arguments.environment).status());
  auto request = MakeIdealRequest<v1::WatchIdealRequest>(arguments);
  if (arguments.after_version) request.set_after_version(*arguments.after_version);
  for (std::int64_t version_count = 0;;
       std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    const auto call_context = context.client.CreateContext(arguments.environment);
    call_context->set_wait_for_ready(true);
    const auto stream =
        context.client.CreateStub<IdealStub>().WatchIdeal(call_context.get(), request);
    for (v1::WatchIdealResponse response; stream->Read(&response);) {
      const v1::Ideal& ideal = response.ideal();
      request.set_after_version(ideal.version());
      FPD_RETURN_IF_ERROR(PrintResult(
          context, ideal,
          fmt::format("{}  {}  {}  {}", FormatIdealRef(ideal.name(), ideal.version()),
                      FormatDate(ideal.created()), ideal.author(), ideal.description())));
      if (++version_count == arguments.max_version_count) return absl::OkStatus();
    }
    absl::Status status = context.client.ConvertStatus(stream->Finish());
    if (!status.ok() && !IsBreak(status)) return status;
  }
}

absl::Status MergeIdeals(const CommandContext& context, const IdealArguments& arguments) {
  auto request = MakeIdealRequest<v1::MergeIdealsRequest>(arguments);
  for (const std::string& name : arguments.merged_ideals) {
    *request.add_ideals() = ParseIdealRef(name);
  }
  request.mutable_weights()->Add(arguments.weights.begin(), arguments.weights.end());
  request.set_description(arguments.description);
  return PrintPublishedIdeal(context, context.client.Call(&IdealStub::MergeIdeals, request));
}

absl::Status LearnIdeal(const CommandContext& context, const IdealArguments& arguments) {
  auto request = MakeIdealRequest<v1::LearnIdealRequest>(arguments);
  for (const std::string& source : arguments.sources) request.add_sources(source);
  request.set_description(arguments.description);
  return PrintPublishedIdeal(context, context.client.Call(&IdealStub::LearnIdeal, request));
}

absl::Status DeleteIdeal(const CommandContext& context, const IdealArguments& arguments) {
  FPD_ASSIGN_OR_RETURN(const auto response,
                       context.client.Call(&IdealStub::DeleteIdeal,
                                           MakeIdealRequest<v1::DeleteIdealRequest>(arguments)));
  return PrintResult(context, response, "deleted every version of ideal " + arguments.name);
}

}  // namespace

void AddIdealCommands(Command root) {
  constexpr const char* kIdealRefHelp = "NAME for the latest version, or NAME@VERSION";
  auto arguments = std::make_shared<IdealArguments>();
  Command group = root.AddSubcommand("ideals", "Publish, compare, pool, learn and export ideals",
                                     "fpd ideals list oven");
  const auto add_subcommand = [&](const char* name, const char* summary, const char* examples,
                                  auto action) {
    Command command = group.AddSubcommand(name, summary, examples);
    command.AddArgument("ENVIRONMENT", &arguments->environment, "The environment's name");
    command.SetAction(
        [arguments, action](const CommandContext& context) { return action(context, *arguments); });
    return command;
  };
  const auto add_publish_subcommand = [&](const char* name, const char* summary,
                                          const char* examples) {
    add_subcommand(name, summary, examples, PublishIdeal)
        .AddArgument("FILE", &arguments->file, "A spec or an export, or - for standard input")
        .AddOption("--name NAME", &arguments->name, "Override the name in the file")
        .AddOption("--description TEXT", &arguments->description,
                   "Override the description in the file")
        .AddOption("--if-latest VERSION", &arguments->if_latest,
                   "Fail unless this is still the latest version; 0 requires that none exists");
  };

  add_subcommand("list", "List the ideals, or the versions of one",
                 "fpd ideals list oven\nfpd ideals list oven gentle", ListIdeals)
      .AddOptionalArgument("NAME", &arguments->name, "List this ideal's versions");
  add_subcommand("show", "Show an ideal", "fpd ideals show oven gentle@2", ShowIdeal)
      .AddArgument("IDEAL", &arguments->name, kIdealRefHelp);
  add_subcommand(
      "compare", "Show where two ideals differ, by signal name",
      "fpd ideals compare oven gentle@1 gentle\nfpd ideals compare oven gentle gentle --in kiln",
      CompareIdeals)
      .AddArgument("FIRST", &arguments->name, kIdealRefHelp)
      .AddArgument("SECOND", &arguments->other_name, kIdealRefHelp)
      .AddOption("--in ENVIRONMENT", &arguments->other_environment,
                 "The environment of the second ideal");
  add_publish_subcommand("publish", "Publish a file's ideal as a new version",
                         "fpd ideals publish oven gentle.yaml --if-latest 3");
  add_subcommand("export", "Print an ideal as a file, with its signals named",
                 "fpd ideals export oven gentle >gentle.yaml", ExportIdeal)
      .AddArgument("IDEAL", &arguments->name, kIdealRefHelp);
  add_publish_subcommand(
      "import", "Publish an exported ideal here, matching its signals by name",
      "fpd ideals export oven gentle | fpd ideals import kiln - --server plant-7:50051");
  add_subcommand("watch", "Print each new version as it is published",
                 "fpd ideals watch oven gentle --json", WatchIdeal)
      .AddArgument("NAME", &arguments->name, "The ideal's name")
      .AddOption("--after VERSION", &arguments->after_version,
                 "Start after this version. Default: start at the latest")
      .AddOption("--count N", &arguments->max_version_count, "Exit after N versions");
  add_subcommand(
      "merge", "Pool ideals into their weighted geometric mean",
      "fpd ideals merge oven agreed gentle quick\nfpd ideals merge oven agreed gentle quick@2 "
      "--weights 3,1",
      MergeIdeals)
      .AddArgument("NEW", &arguments->name, "The ideal to publish")
      .AddArgument("IDEALS", &arguments->merged_ideals, kIdealRefHelp)
      .AddOption("--weights W,...", &arguments->weights,
                 "One weight per ideal. Default: equal weights")
      .AddOption("--description TEXT", &arguments->description,
                 "The description of the new version");
  add_subcommand("learn", "Infer an ideal from the behavior recorded in the history",
                 "fpd ideals learn oven like-the-pid --source pid.csv", LearnIdeal)
      .AddArgument("NEW", &arguments->name, "The ideal to publish")
      .AddOption("--source NAME", &arguments->sources,
                 "A session or import; may be repeated. Default: all")
      .AddOption("--description TEXT", &arguments->description,
                 "The description of the new version");
  add_subcommand("delete", "Delete an ideal that no open session uses",
                 "fpd ideals delete oven gentle", DeleteIdeal)
      .AddArgument("NAME", &arguments->name, "The ideal's name; all its versions are deleted");
}

}  // namespace fpd::cli
