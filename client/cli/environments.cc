// fpd environments list, show and delete.
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/requests.h"

namespace fpd::cli {
namespace {

using EnvironmentStub = v1::EnvironmentService::Stub;

absl::Status ListEnvironments(const CommandContext& context) {
  FPD_ASSIGN_OR_RETURN(const auto listing,
                       FetchAllPages(context.client, &EnvironmentStub::ListEnvironments,
                                     v1::ListEnvironmentsRequest()));
  Table table({"NAME", "REVISION", "STATES", "ACTIONS", "DESCRIPTION"});
  for (const v1::Environment& environment : listing.environments()) {
    table.AddRow({environment.name(), std::to_string(environment.revision()),
                  JoinNames(environment.states()), JoinNames(environment.actions()),
                  environment.description()});
  }
  return PrintResult(context, listing, table);
}

absl::Status ShowEnvironment(const CommandContext& context, const std::string& name) {
  FPD_ASSIGN_OR_RETURN(const auto stored, FetchEnvironment(context.client, name));
  return PrintResult(context, stored);
}

absl::Status DeleteEnvironment(const CommandContext& context, const std::string& name, bool force) {
  v1::DeleteEnvironmentRequest request;
  request.set_environment(name);
  request.set_force(force);
  FPD_ASSIGN_OR_RETURN(const auto response,
                       context.client.Call(&EnvironmentStub::DeleteEnvironment, request));
  return PrintResult(context, response, "deleted environment " + name);
}

}  // namespace

void AddEnvironmentCommands(Command root) {
  auto name = std::make_shared<std::string>();
  auto force = std::make_shared<bool>(false);
  Command group = root.AddSubcommand("environments", "List, show and delete environments",
                                     "fpd environments list");
  group.AddSubcommand("list", "List the environments", "fpd environments list --json")
      .SetAction(ListEnvironments);
  group
      .AddSubcommand("show", "Show an environment and the size of its history",
                     "fpd environments show oven")
      .AddArgument("ENVIRONMENT", name.get(), "The environment's name")
      .SetAction([name](const CommandContext& context) { return ShowEnvironment(context, *name); });
  group
      .AddSubcommand("delete", "Delete an environment and its ideals",
                     "fpd environments delete oven --force")
      .AddArgument("ENVIRONMENT", name.get(), "The environment's name")
      .AddOption("--force", force.get(), "Delete its history and sessions too")
      .SetAction([name, force](const CommandContext& context) {
        return DeleteEnvironment(context, *name, *force);
      });
}

}  // namespace fpd::cli
