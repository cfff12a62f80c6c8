// fpd sessions list, show, switch, close and delete.
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/requests.h"

namespace fpd::cli {
namespace {

using SessionStub = v1::SessionService::Stub;

struct SessionArguments {
  std::string environment;
  std::string session;
  std::string ideal;
};

template <typename Request>
Request MakeSessionRequest(const SessionArguments& arguments) {
  Request request;
  request.set_environment(arguments.environment);
  request.set_session(arguments.session);
  return request;
}

std::string FormatSessionIdeal(const v1::Session& session) {
  return FormatIdealRef(session.ideal().name(), session.ideal().version()) +
         (session.pinned() ? " (pinned)" : "");
}

absl::Status ListSessions(const CommandContext& context, const SessionArguments& arguments) {
  v1::ListSessionsRequest request;
  request.set_environment(arguments.environment);
  FPD_ASSIGN_OR_RETURN(const auto listing,
                       FetchAllPages(context.client, &SessionStub::ListSessions, request));
  Table table({"NAME", "STATE", "STRATEGY", "IDEAL", "NEXT STEP", "CREATED", "OWNER"});
  for (const v1::Session& session : listing.sessions()) {
    table.AddRow({session.name(), session.closed() ? "closed" : "open",
                  FormatEnumName(v1::Strategy_Name(session.options().strategy()), "STRATEGY_"),
                  FormatSessionIdeal(session), std::to_string(session.next_step()),
                  FormatDate(session.created()), session.owner()});
  }
  return PrintResult(context, listing, table);
}

absl::Status ShowSession(const CommandContext& context, const SessionArguments& arguments) {
  FPD_ASSIGN_OR_RETURN(auto response,
                       context.client.Call(&SessionStub::GetSession,
                                           MakeSessionRequest<v1::GetSessionRequest>(arguments)));
  if (!context.json) {
    // These fields are for charts and for client libraries.
    response.clear_trace();
    if (response.has_latest()) response.mutable_latest()->clear_rule_state_layout();
  }
  return PrintResult(context, response);
}

absl::Status SwitchIdeal(const CommandContext& context, const SessionArguments& arguments) {
  auto request = MakeSessionRequest<v1::SwitchIdealRequest>(arguments);
  *request.mutable_ideal() = ParseIdealRef(arguments.ideal);
  FPD_ASSIGN_OR_RETURN(const auto response,
                       context.client.Call(&SessionStub::SwitchIdeal, request));
  return PrintResult(context, response,
                     fmt::format("session {} now serves {}", arguments.session,
                                 FormatSessionIdeal(response.session())));
}

absl::Status CloseSession(const CommandContext& context, const SessionArguments& arguments) {
  FPD_ASSIGN_OR_RETURN(const auto response,
                       context.client.Call(&SessionStub::CloseSession,
                                           MakeSessionRequest<v1::CloseSessionRequest>(arguments)));
  return PrintResult(context, response, "closed session " + arguments.session);
}

absl::Status DeleteSession(const CommandContext& context, const SessionArguments& arguments) {
  // Checks that this is a session, because DeleteSource would also delete an import of that name.
  FPD_RETURN_IF_ERROR(
      context.client
          .Call(&SessionStub::GetSession, MakeSessionRequest<v1::GetSessionRequest>(arguments))
          .status());
  v1::DeleteSourceRequest request;
  request.set_environment(arguments.environment);
  request.set_source(arguments.session);
  FPD_ASSIGN_OR_RETURN(const auto response,
                       context.client.Call(&v1::HistoryService::Stub::DeleteSource, request));
  return PrintResult(context, response,
                     fmt::format("deleted session {} and its steps", arguments.session));
}

}  // namespace

void AddSessionCommands(Command root) {
  auto arguments = std::make_shared<SessionArguments>();
  Command group = root.AddSubcommand("sessions", "List, show, switch, close and delete sessions",
                                     "fpd sessions list oven");
  const auto add_subcommand = [&](const std::string& name, const char* summary, const char* example,
                                  auto action) {
    Command command = group.AddSubcommand(name, summary, example);
    command.AddArgument("ENVIRONMENT", &arguments->environment, "The environment's name");
    if (name != "list") command.AddArgument("SESSION", &arguments->session, "The session's name");
    command.SetAction(
        [arguments, action](const CommandContext& context) { return action(context, *arguments); });
    return command;
  };
  add_subcommand("list", "List an environment's sessions", "fpd sessions list oven", ListSessions);
  add_subcommand("show", "Show a session and its latest decision", "fpd sessions show oven line-2",
                 ShowSession);
  add_subcommand("switch", "Switch a running session to another ideal; it keeps its learned model",
                 "fpd sessions switch oven line-2 gentle\nfpd sessions switch oven line-2 gentle@3",
                 SwitchIdeal)
      .AddArgument("IDEAL", &arguments->ideal,
                   "NAME follows the latest version; NAME@VERSION pins one");
  add_subcommand("close", "Close a session permanently; its steps are kept",
                 "fpd sessions close oven line-2", CloseSession);
  add_subcommand("delete", "Delete a session and its steps", "fpd sessions delete oven line-2",
                 DeleteSession);
}

}  // namespace fpd::cli
