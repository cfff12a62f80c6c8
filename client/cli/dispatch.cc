#include "client/cli/dispatch.h"

#include <absl/synchronization/mutex.h>

#include <system_error>

#include "client/cli/output.h"
#include "fpd/client.h"
#include "proto/support/status.h"

namespace fpd::cli {
namespace {

absl::Status ConnectAndRun(const Command::Action& action, const std::string& server, bool json) {
  ConnectOptions options = ConnectOptions::FromEnvironment();
  if (!server.empty()) options.server = server;
  FPD_ASSIGN_OR_RETURN(const Client client, Client::Connect(options));
  FPD_RETURN_IF_ERROR(
      action({.client = client, .is_server_explicit = !options.server.empty(), .json = json}));
  return FlushOutput();
}

}  // namespace

int DispatchCommand(const Command::Action& action, const std::string& server, bool json) {
  // Debian's Abseil otherwise runs deadlock detection on each of gRPC's locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  absl::Status status;
  try {
    status = ConnectAndRun(action, server, json);
  } catch (const std::system_error& error) {  // fmt throws this on a failed write.
    status = MakeUnavailableError("{}", error.what());
  }
  if (status.ok()) return 0;
  PrintDiagnostic(GetErrorMessage(status));
  return 1;
}

}  // namespace fpd::cli
