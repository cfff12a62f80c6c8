// Cases that `fpd run` cannot exercise. The end-to-end tests cover the rest, for both clients.
#include <gtest/gtest.h>

#include "client/cli/private_server.h"
#include "fpd/session.h"
#include "proto/support/status.h"

namespace fpd {
namespace {

constexpr const char* kTankSpec = R"(
environment: {name: tank, states: [x], actions: [a], model: {A: [[0.9]], B: [[1]]}}
ideal: {name: calm, state: {std: [1]}, action: {std: [1]}}
)";

absl::Status RunSteps(Batch& batch, int step_count) {
  v1::Step step;
  step.set_session("loop");
  step.add_state(1);
  FPD_ASSIGN_OR_RETURN(const auto decisions, batch.Step(std::vector(step_count, step)));
  return {static_cast<absl::StatusCode>(decisions[0].error_code()), decisions[0].error()};
}

absl::Status OpenSessionTwice(const Client& client) {
  FPD_ASSIGN_OR_RETURN(const v1::Spec spec, client.ReadSpec(kTankSpec));
  Batch timing_out_batch(client, {.deadline = Duration(1e-9)});
  FPD_RETURN_IF_ERROR(timing_out_batch.Open(spec, "loop").status());
  FPD_RETURN_IF_ERROR(RunSteps(timing_out_batch, 3000));  // More than one request holds.
  EXPECT_EQ(timing_out_batch.Open(spec, "loop").status().code(), absl::StatusCode::kAlreadyExists);
  FPD_RETURN_IF_ERROR(timing_out_batch.Flush());

  FPD_ASSIGN_OR_RETURN(const v1::Session stored, Batch(client).Open(spec, "loop"));
  EXPECT_EQ(stored.next_step(), 3000);
  return absl::OkStatus();
}

absl::Status ReacquireSession(const Client& client) {
  FPD_ASSIGN_OR_RETURN(const v1::Spec spec, client.ReadSpec(kTankSpec));
  Batch first_batch(client);
  FPD_RETURN_IF_ERROR(first_batch.Open(spec, "loop").status());
  FPD_RETURN_IF_ERROR(Batch(client).Open(spec, "loop").status());
  EXPECT_EQ(RunSteps(first_batch, 1).code(), absl::StatusCode::kAborted);
  FPD_RETURN_IF_ERROR(first_batch.Open(spec, "loop").status());
  FPD_RETURN_IF_ERROR(RunSteps(first_batch, 1));
  return first_batch.Close();
}

TEST(Batch, KeepsTheStepsOfASessionThatIsOpenedTwice) {
  EXPECT_EQ(cli::RunWithPrivateServer(OpenSessionTwice), absl::OkStatus());
}

TEST(Batch, ReacquiresASessionThatWasTakenOver) {
  EXPECT_EQ(cli::RunWithPrivateServer(ReacquireSession), absl::OkStatus());
}

}  // namespace
}  // namespace fpd
