// fpd-server: opens the database and the ports, and serves until SIGTERM or SIGINT.
#include <absl/synchronization/mutex.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "server/app/command_line.h"
#include "server/common/runtime/log.h"
#include "server/service/session/service_context.h"
#include "server/transport/grpc/server.h"
#include "server/transport/http/web_server.h"

namespace fpd {
namespace {

// How long shutdown waits for calls that are computing a design or building an index. They write
// nothing, so they can be abandoned.
constexpr std::chrono::seconds kShutdownTimeout{3};

// Threads inherit the signal mask, so this must run before any thread starts.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void PrintEndpoint(std::string_view label, std::string_view address) {
  fmt::print("{} on {}\n", label, address);
  std::fflush(stdout);
}

absl::Status RunServer(const app::Settings& settings) {
  const sigset_t stop_signals = BlockStopSignals();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // Exceeding RLIMIT_FSIZE then fails like a full disk.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  FPD_ASSIGN_OR_RETURN(const auto authorizer, auth::Authorizer::Create(settings.authorizer));
  FPD_ASSIGN_OR_RETURN(
      const auto service_context,
      service::ServiceContext::Open({.store = {.directory = settings.data_directory}}));
  FPD_ASSIGN_OR_RETURN(auto grpc_server, rpc::Server::Start({settings.grpc_address, settings.tls,
                                                             settings.step_thread_count},
                                                            *service_context, *authorizer));
  std::unique_ptr<http::WebServer> web_server;
  if (!settings.http_address.empty()) {
    FPD_ASSIGN_OR_RETURN(web_server, http::WebServer::Start({settings.http_address, settings.tls},
                                                            *service_context, *authorizer));
    PrintEndpoint("dashboard", web_server->url());
  }
  runtime::LogInfo(
      "serving", {{"address", grpc_server->address()}, {"data", settings.data_directory.native()}});
  PrintEndpoint("listening", grpc_server->address());

  int received_signal = 0;
  sigwait(&stop_signals, &received_signal);
  runtime::LogInfo("stopping");
  const auto shutdown = std::async(std::launch::async, [&] {
    grpc_server.reset();
    web_server.reset();
  });
  const bool finished_in_time = shutdown.wait_for(kShutdownTimeout) == std::future_status::ready;
  const absl::Status flush_status = service_context->store.Flush();
  if (!finished_in_time) std::_Exit(flush_status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
  return flush_status;
}

}  // namespace
}  // namespace fpd

int main(int argc, char** argv) { return fpd::app::RunCommandLine(argc, argv, fpd::RunServer); }
