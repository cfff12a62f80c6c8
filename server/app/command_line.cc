#include "server/app/command_line.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>

#include <CLI/CLI.hpp>

#include "server/app/admin_commands.h"

namespace fpd::app {
namespace {

constexpr const char* kExamples = R"(Examples:
  fpd-server --http 127.0.0.1:8080
  fpd-server init secrets --host control.example.org
  fpd-server --secrets secrets --listen 0.0.0.0:50051
  fpd-server tokens add oven-1 --secrets secrets --role operate --environment oven)";

// The parsed command line.
struct Arguments {
  Settings settings;
  std::filesystem::path secrets_directory;
  std::string log_format = "text";

  std::vector<std::string> hosts;
  int validity_days = 3650;
  auth::Grant grant;
  std::string role;
  auth::TlsFiles client_tls;

  std::function<absl::Status()> command;  // Empty if no subcommand is given.
};

// Adds a flag and its environment variable: --tls-cert and FPD_TLS_CERT, for example.
template <typename Value>
CLI::Option* AddSetting(CLI::App& app, const std::string& name, Value& value,
                        const std::string& type, const std::string& help) {
  return app.add_option("--" + name, value, help)
      ->type_name(type)
      ->envname("FPD_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}})));
}

void AddSettings(CLI::App& app, Arguments& arguments) {
  Settings& settings = arguments.settings;
  AddSetting(app, "data", settings.data_directory, "DIR", "Database directory (fpd-data)");
  AddSetting(app, "listen", settings.grpc_address, "HOST:PORT",
             "gRPC address (127.0.0.1:50051); port 0 selects a free port");
  AddSetting(app, "http", settings.http_address, "HOST:PORT",
             "HTTP address of the dashboard, metrics and JSON API");
  AddSetting(app, "threads", settings.step_thread_count, "N",
             "Threads for step streams (half the cores, up to 8)");
  AddSetting(app, "secrets", arguments.secrets_directory, "DIR",
             "Holds tls.crt, tls.key and tokens; see init");
  AddSetting(app, "tls-cert", settings.tls.certificate, "FILE",
             "The server's certificate and chain");
  AddSetting(app, "tls-key", settings.tls.key, "FILE", "The private key of the certificate");
  AddSetting(app, "tls-client-ca", settings.tls.client_ca, "FILE",
             "Require client certificates signed by this CA");
  AddSetting(app, "tokens", settings.authorizer.token_file, "FILE",
             "Require a token from this file");
  app.add_flag("--insecure", settings.allow_insecure,
               "Allow a port beyond loopback without TLS or tokens")
      ->envname("FPD_INSECURE");
  AddSetting(app, "map", settings.authorizer.placement_file, "FILE",
             "Which replica serves each environment");
  AddSetting(app, "replica", settings.authorizer.replica_name, "NAME",
             "This server's name in the map");
  AddSetting(app, "log-format", arguments.log_format, "", "(text)")
      ->check(CLI::IsMember({"text", "json"}));
  AddSetting(app, "log-level", settings.log.min_level, "", "(info)")
      ->check(CLI::IsMember({"info", "warning", "error"}));
}

CLI::App* AddSubcommand(CLI::App& app, const std::string& name, const std::string& help,
                        Arguments& arguments, const std::function<absl::Status()>& command) {
  return app.add_subcommand(name, help)->callback([&arguments, command] {
    arguments.command = command;
  });
}

void AddInitCommand(CLI::App& app, Arguments& arguments) {
  CLI::App* init =
      AddSubcommand(app, "init", "Create a certificate and an admin token", arguments, [&] {
        return InitializeCredentials(arguments.secrets_directory, arguments.hosts,
                                     arguments.validity_days);
      });
  init->add_option("DIR", arguments.secrets_directory, "Output directory")
      ->required()
      ->type_name("");
  init->add_option("--host", arguments.hosts,
                   "Another name or address that clients will connect to")
      ->allow_extra_args(false);
  init->add_option("--days", arguments.validity_days, "Validity of the certificate in days (3650)")
      ->check(CLI::Range(1, 36500));
}

void AddTokensCommand(CLI::App& app, Arguments& arguments) {
  CLI::App* tokens = app.add_subcommand("tokens", "Change the token file, also while serving");
  tokens->require_subcommand(1);
  const std::filesystem::path& file = arguments.settings.authorizer.token_file;
  const auto add_token_command = [&](const std::string& name, const std::string& help,
                                     const std::function<absl::Status()>& command) {
    return AddSubcommand(
        *tokens, name, help + ", in --secrets DIR or --tokens FILE", arguments, [&file, command] {
          return file.empty() ? MakeInvalidArgumentError("give --secrets DIR or --tokens FILE")
                              : command();
        });
  };

  CLI::App* add = add_token_command("add", "Create a token", [&]() -> absl::Status {
    FPD_ASSIGN_OR_RETURN(arguments.grant.role, auth::ParseRole(arguments.role));
    return PrintNewToken(file, arguments.grant);
  });
  add->add_option("NAME", arguments.grant.name, "Recorded as the owner of its sessions")
      ->required();
  add->add_option("--role", arguments.role, "read, operate or admin")->required();
  add->add_option("--environment", arguments.grant.scope.patterns, "A name or 'prefix*' (all)")
      ->allow_extra_args(false)
      ->delimiter(',');
  add_token_command("list", "List the tokens", [&] { return PrintTokens(file); });
  add_token_command("revoke", "Revoke a token",
                    [&] { return auth::RevokeToken(file, arguments.grant.name); })
      ->add_option("NAME", arguments.grant.name)
      ->required();
}

void AddHealthCommand(CLI::App& app, Arguments& arguments) {
  CLI::App* health = AddSubcommand(
      app, "health", "Succeed if the server with these settings is healthy", arguments,
      [&] { return CheckHealth(arguments.settings, arguments.client_tls); });
  AddSetting(*health, "cert", arguments.client_tls.certificate, "FILE",
             "Client certificate, for mutual TLS");
  AddSetting(*health, "key", arguments.client_tls.key, "FILE",
             "The private key of the certificate");
}

// Routes the gRPC and protobuf logs through the server log, so that all lines have one format.
void RedirectLibraryLogs() {
  gpr_set_log_function(
      [](gpr_log_func_args* line) { runtime::LogWarning(line->message, {{"library", "grpc"}}); });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& message) {
        runtime::LogWarning(message, {{"library", "protobuf"}});
      });
}

}  // namespace

int RunCommandLine(int argc, char** argv,
                   const std::function<absl::Status(const Settings&)>& serve) {
  Arguments arguments;
  CLI::App app("A decision service for Fully Probabilistic Design.", "fpd-server");
  app.set_version_flag("--version", "fpd-server " FPD_VERSION);
  app.fallthrough()->require_subcommand(0, 1)->footer(kExamples);
  AddSettings(app, arguments);
  AddInitCommand(app, arguments);
  AddTokensCommand(app, arguments);
  AddHealthCommand(app, arguments);
  CLI11_PARSE(app, argc, argv);

  Settings& settings = arguments.settings;
  if (!arguments.secrets_directory.empty()) {
    settings.UseSecretsDirectory(arguments.secrets_directory);
  }
  settings.log.use_json = arguments.log_format == "json";
  settings.log.replica_name = settings.authorizer.replica_name;
  runtime::InitializeLogging(settings.log);
  RedirectLibraryLogs();

  absl::Status status = arguments.command ? arguments.command() : settings.Validate();
  if (status.ok() && !arguments.command) status = serve(settings);
  if (status.ok()) return 0;
  if (settings.log.use_json && !arguments.command) {
    runtime::LogError(GetErrorMessage(status));
  } else {
    fmt::print(stderr, "fpd-server: {}\n", GetErrorMessage(status));
  }
  return 1;
}

}  // namespace fpd::app
