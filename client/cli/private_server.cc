#include "client/cli/private_server.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "client/cli/output.h"
#include "fpd/client.h"
#include "proto/support/status.h"

namespace fpd::cli {
namespace {

// The supervisor blocks on a pipe whose write end only this process holds, so it cleans up even if
// this process is killed. $1 is the server program, and $2 the temporary directory.
constexpr const char* kSupervisorScript = R"(
  exec 2>"$2/log"
  "$1" --data "$2/data" --listen 127.0.0.1:0 </dev/null &
  exec >/dev/null
  read -r _
  kill -KILL $!
  wait
  rm -rf "$2")";

std::string FindServerProgram() {
  std::error_code error;
  const auto sibling_path =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("fpd-server");
  return !error && access(sibling_path.c_str(), X_OK) == 0 ? sibling_path.string() : "fpd-server";
}

// Omits the FPD_* variables: the user's settings, such as certificates, are for another server.
std::vector<char*> GetFilteredEnvironment() {
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("FPD_")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

absl::StatusOr<pid_t> SpawnSupervisor(const std::string& directory, int input_fd, int output_fd) {
  posix_spawn_file_actions_t file_actions;
  posix_spawn_file_actions_init(&file_actions);
  posix_spawn_file_actions_adddup2(&file_actions, input_fd, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&file_actions, output_fd, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);  // So Ctrl-C does not signal it.
  const std::string program = FindServerProgram();
  const char* arguments[] = {
      "sh", "-c", kSupervisorScript, "sh", program.c_str(), directory.c_str(), nullptr};
  pid_t supervisor_pid = 0;
  const int error = posix_spawn(&supervisor_pid, "/bin/sh", &file_actions, &attributes,
                                const_cast<char**>(arguments), GetFilteredEnvironment().data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&file_actions);
  if (error != 0) {
    return MakeUnavailableError("cannot start a private server: {}", std::strerror(error));
  }
  return supervisor_pid;
}

absl::StatusOr<std::string> ReadListeningAddress(int output_fd, const std::string& directory) {
  constexpr std::string_view kReadyPrefix = "listening on ";
  std::string line;
  for (char character = 0; read(output_fd, &character, 1) == 1 && character != '\n';) {
    line += character;
  }
  if (line.starts_with(kReadyPrefix)) return line.substr(kReadyPrefix.size());
  std::ifstream log(directory + "/log");
  for (std::string entry; std::getline(log, entry);) line = entry;
  return MakeUnavailableError("cannot start a private server: {}", line);
}

bool IsReachable(const Client& client) {
  const auto deadline = std::chrono::system_clock::now() + std::chrono::seconds(5);
  grpc_connectivity_state state = client.channel()->GetState(true);
  while (state != GRPC_CHANNEL_READY && state != GRPC_CHANNEL_TRANSIENT_FAILURE &&
         client.channel()->WaitForStateChange(state, deadline)) {
    state = client.channel()->GetState(true);
  }
  return state == GRPC_CHANNEL_READY;
}

}  // namespace

absl::Status RunWithPrivateServer(const ClientTask& task) {
  std::string directory = std::filesystem::temp_directory_path() / "fpd-XXXXXX";
  int liveness_pipe[2];
  int output_pipe[2];
  if (pipe2(liveness_pipe, O_CLOEXEC) != 0 || pipe2(output_pipe, O_CLOEXEC) != 0 ||
      mkdtemp(directory.data()) == nullptr) {
    return MakeUnavailableError("cannot start a private server in {}: {}", directory,
                                std::strerror(errno));
  }
  const absl::StatusOr<pid_t> supervisor_pid =
      SpawnSupervisor(directory, liveness_pipe[0], output_pipe[1]);
  close(liveness_pipe[0]);
  close(output_pipe[1]);
  const absl::Cleanup stop_server = [&] {
    close(liveness_pipe[1]);
    close(output_pipe[0]);
    if (supervisor_pid.ok()) waitpid(*supervisor_pid, nullptr, 0);
  };
  FPD_RETURN_IF_ERROR(supervisor_pid.status());
  FPD_ASSIGN_OR_RETURN(const std::string address, ReadListeningAddress(output_pipe[0], directory));
  FPD_ASSIGN_OR_RETURN(const Client client, Client::Connect({.server = address}));
  return task(client);
}

absl::Status RunWithAvailableServer(const CommandContext& context, const ClientTask& task) {
  if (context.is_server_explicit || IsReachable(context.client)) return task(context.client);
  PrintDiagnostic(
      fmt::format("no server answers at {}, so this runs on a private one that keeps nothing",
                  context.client.server()));
  return RunWithPrivateServer(task);
}

}  // namespace fpd::cli
