#include "client/cli/command.h"

#include <absl/strings/str_replace.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <iostream>

#include "client/cli/dispatch.h"
#include "client/cli/output.h"
#include "proto/text/names.h"

namespace fpd::cli {
namespace {

CLI::Option* BindOption(CLI::App& app, const std::string& name, Command::Target target,
                        const std::string& help) {
  return std::visit(
      [&]<typename T>(T* value) {
        if constexpr (std::is_same_v<T, bool>) {
          return app.add_flag(name, *value, help);
        } else if constexpr (requires { value->has_value(); }) {
          return app.add_option_function<typename T::value_type>(
              name, [value](const auto& parsed_value) { *value = parsed_value; }, help);
        } else {
          return app.add_option(name, *value, help);
        }
      },
      target);
}

std::string FormatExamples(const std::string& lines) {
  return "Examples:\n  " + absl::StrReplaceAll(lines, {{"\n", "\n  "}});
}

// CLI11 lists all unparsed arguments, although only the first caused the error.
std::string FormatParseError(const CLI::App* app, const CLI::Error& error) {
  while (!app->get_subcommands().empty()) app = app->get_subcommands().front();
  std::vector<std::string> commands;
  for (const CLI::App* command : app->get_subcommands(nullptr)) {
    commands.push_back(command->get_name());
  }
  const CLI::App* root = app;
  while (root->get_parent() != nullptr) root = root->get_parent();
  const std::vector<std::string> unparsed_arguments = root->remaining(/*recurse=*/true);
  std::string cause = error.what();
  if (!commands.empty() && !unparsed_arguments.empty() && !unparsed_arguments[0].starts_with('-')) {
    cause = unparsed_arguments[0] + ": unknown command; " +
            text::SuggestName(unparsed_arguments[0], commands);
  }
  return "fpd: " + EscapeControlCharacters(cause) + "\nRun with --help for more information.\n";
}

}  // namespace

Command Command::AddSubcommand(const std::string& name, const std::string& summary,
                               const std::string& examples) {
  CLI::App* command = app_->require_subcommand(0, 1)->add_subcommand(name, summary);
  command->group("Commands")->footer(examples.empty() ? "" : FormatExamples(examples));
  return {*command, *selected_action_};
}

Command& Command::AddArgument(const std::string& name, Target target, const std::string& help) {
  BindOption(*app_, name, target, help)->type_name("")->required();
  return *this;
}

Command& Command::AddOptionalArgument(const std::string& name, Target target,
                                      const std::string& help) {
  BindOption(*app_, name, target, help)->type_name("");
  return *this;
}

Command& Command::AddOption(const std::string& name, Target target, const std::string& help) {
  const std::size_t space_index = name.find(' ');
  CLI::Option* option =
      BindOption(*app_, name.substr(0, space_index), target, help)->allow_extra_args(false);
  if (space_index == std::string::npos) return *this;
  if (name.ends_with(",...")) option->delimiter(',');
  option->type_name(
      // CLI11 adds the ellipsis.
      absl::StrReplaceAll(name.substr(space_index + 1), {{"...", ""}}));
  return *this;
}

void Command::SetAction(Action action) {
  // A subcommand's callback runs before its parent's, and takes precedence.
  app_->callback([selected_action = selected_action_, action = std::move(action)] {
    if (!*selected_action) *selected_action = action;
  });
}

int RunCommandLine(int argc, char** argv, const std::function<void(Command)>& declare_commands) {
  CLI::App app("Fully Probabilistic Design: from a model, a log or nothing to a running controller",
               "fpd");
  app.fallthrough()->set_version_flag("--version", "fpd " FPD_VERSION);
  app.failure_message(FormatParseError);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.footer(
      "The token comes from FPD_TOKEN. FPD_CA enables TLS, and FPD_CERT with FPD_KEY mutual "
      "TLS.\n\n" +
      FormatExamples("fpd simulate helicopter.yaml\nfpd import oven oven.csv\nfpd run --help"));
  std::string server;
  bool json = false;
  Command::Action selected_action;
  declare_commands(
      Command(app, selected_action)
          .AddOption("--server HOST:PORT", &server, "Default: FPD_SERVER, or 127.0.0.1:50051")
          .AddOption("--json", &json, "Print machine-readable JSON"));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (selected_action) return DispatchCommand(selected_action, server, json);
  std::cerr << app.help();  // For the command group at which parsing stopped.
  return 2;
}

}  // namespace fpd::cli
