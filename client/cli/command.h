// The interface for declaring the commands of `fpd`. It wraps CLI11, which is slow to compile, so
// that only command.cc includes that library.
//
//   void AddGreetCommand(Command root) {
//     auto name = std::make_shared<std::string>();
//     root.AddSubcommand("greet", "Say hello", "fpd greet helicopter")
//         .AddArgument("ENVIRONMENT", name.get(), "Whom to greet")
//         .SetAction([name](const CommandContext& context) { return PrintGreeting(context, *name);
//         });
//   }
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace CLI {
class App;
}

namespace fpd::inline client_api {
class Client;
}

namespace fpd::cli {

// The global options, which every command receives.
struct CommandContext {
  const Client& client;
  bool is_server_explicit;  // Set by --server or FPD_SERVER.
  bool json;
};

// A handle to a command that is being declared.
class Command {
 public:
  // The variable that receives a value; its initial value is the default. A bool is a flag. A
  // vector takes one value per occurrence of its option, or all the remaining arguments.
  using Target =
      std::variant<bool*, std::string*, std::int64_t*, double*, std::optional<std::int64_t>*,
                   std::optional<double>*, std::vector<std::string>*, std::vector<double>*>;
  // An error is printed to standard error, and sets the exit code to 1.
  using Action = std::function<absl::Status(const CommandContext&)>;

  Command(CLI::App& app, Action& selected_action)
      : app_(&app), selected_action_(&selected_action) {}

  // `examples` has one example per line.
  Command AddSubcommand(const std::string& name, const std::string& summary,
                        const std::string& examples = "");

  Command& AddArgument(const std::string& name, Target target, const std::string& help);
  Command& AddOptionalArgument(const std::string& name, Target target, const std::string& help);
  // `name` has the form "--force" or "--column SIGNAL=HEADER". With the form "--weights W,...", the
  // value is also split at commas.
  Command& AddOption(const std::string& name, Target target, const std::string& help);
  void SetAction(Action action);

 private:
  CLI::App* app_;
  Action* selected_action_;
};

// Parses the arguments, runs the selected command, and returns the exit code.
int RunCommandLine(int argc, char** argv, const std::function<void(Command)>& declare_commands);

}  // namespace fpd::cli
