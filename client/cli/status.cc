#include "proto/support/status.h"

#include <google/protobuf/empty.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/generic/generic_stub.h>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "fpd/client.h"
#include "proto/text/write.h"

namespace fpd::cli {
namespace {

// Empty and Int32Value are wire-compatible with gRPC's health messages, so no generated code is
// needed for them.
absl::StatusOr<bool> IsServing(const Client& client) {
  constexpr int kServing = 1;
  grpc::CompletionQueue queue;
  const auto context = client.CreateContext("");
  context->set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(5));
  grpc::TemplatedGenericStub<google::protobuf::Empty, google::protobuf::Int32Value> stub(
      client.channel());
  const auto call = stub.PrepareUnaryCall(context.get(), "/grpc.health.v1.Health/Check",
                                          google::protobuf::Empty(), &queue);
  google::protobuf::Int32Value health;
  grpc::Status status;
  call->StartCall();
  call->Finish(&health, &status, &health);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  FPD_RETURN_IF_ERROR(client.ConvertStatus(status));
  return health.value() == kServing;
}

absl::Status ShowStatus(const CommandContext& context) {
  const std::string& server = context.client.server();
  FPD_ASSIGN_OR_RETURN(const bool is_serving, IsServing(context.client));
  if (context.json) {
    fmt::print("{{\"server\":{},\"serving\":{}}}\n", text::FormatJsonString(server), is_serving);
  } else if (is_serving) {
    PrintLine(server + " is serving");
  }
  return is_serving ? absl::OkStatus()
                    : MakeUnavailableError(
                          "{} answers, but is not serving; see its log for the cause", server);
}

}  // namespace

void AddStatusCommand(Command root) {
  root.AddSubcommand("status", "Check the server's health; the exit code is 0 if it is serving",
                     "fpd status --server plant-7:50051")
      .SetAction(ShowStatus);
}

}  // namespace fpd::cli
