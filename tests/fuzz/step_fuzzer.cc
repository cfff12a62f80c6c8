// Fuzzes a real session and database with sequences of valid and invalid steps.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <future>
#include <limits>
#include <memory>
#include <string_view>

#include "proto/text/read.h"
#include "server/service/session/step_processor.h"
#include "tests/fuzz/invariant.h"
#include "tests/support/storage/fixture.h"

namespace fpd::fuzz {
namespace {

// These repeat the limits in kSpecYaml.
constexpr double kActionMin = -1;
constexpr double kActionMax = 2;
constexpr std::string_view kSpecYaml = R"(
environment:
  name: tank
  states: [level, flow]
  actions: [valve]
  sample_time: 1
  action_min: -1
  action_max: 2
  action_max_change: 1
  model: {A: [[0.9, 0.2], [-0.1, 0.8]], B: [[0.1], [0.5]], noise: {std: [0.1, 0.1]}}
ideal: {name: steady, state: {std: [0.3, 1]}, action: {std: 1}}
session: {seed: 1, durability: deferred}
)";

struct ServiceFixture {
  ServiceFixture() {
    context = service::ServiceContext::Open({.store = {.directory = directory.path()}}).value();
    CheckInvariant(text::ParseMessage(kSpecYaml, spec).ok(), "kSpecYaml is valid");
    environment = context->catalog.ApplySpec(spec, {}).value().environment;
  }

  storage::testing::TemporaryDirectory directory;
  std::unique_ptr<service::ServiceContext> context;
  v1::Spec spec;
  service::EnvironmentPtr environment;
};

// Most values are in a realistic range, because a refused step does not reach the strategy.
double ConsumeValue(FuzzedDataProvider& input) {
  using Limits = std::numeric_limits<double>;
  const auto byte = input.ConsumeIntegral<int8_t>();
  if (byte < 100) return byte / 32.0;
  return input.PickValueInArray({Limits::quiet_NaN(), Limits::infinity(), Limits::lowest(),
                                 Limits::denorm_min(), 1e100, -1e100, 1e30, -1e9, 1e-160, -0.0});
}

// True for about a tenth of the byte values.
bool ConsumeRareEvent(FuzzedDataProvider& input) { return input.ConsumeIntegral<uint8_t>() > 230; }

void FillValues(FuzzedDataProvider& input, int size, service::RepeatedDouble& values) {
  if (ConsumeRareEvent(input)) size = input.ConsumeIntegralInRange(0, 5);
  while (values.size() < size) values.Add(ConsumeValue(input));
}

v1::Step ConsumeStep(FuzzedDataProvider& input, int64_t next_step) {
  v1::Step step;
  step.set_step(ConsumeRareEvent(input) ? next_step + input.ConsumeIntegral<int8_t>() : next_step);
  FillValues(input, 2, *step.mutable_state());
  FillValues(input, input.ConsumeBool() ? 1 : 0, *step.mutable_applied());
  FillValues(input, 0, *step.mutable_setpoint());
  if (!ConsumeRareEvent(input)) return step;

  FillValues(input, 0, *step.mutable_disturbances());
  if (input.ConsumeBool()) step.add_missing(input.ConsumeIntegralInRange(0, 2));
  if (input.ConsumeBool()) step.set_time(ConsumeValue(input));
  if (input.ConsumeBool()) step.set_sent(ConsumeValue(input));
  step.set_mode(static_cast<v1::Mode>(input.ConsumeIntegralInRange(0, 3)));
  step.set_new_episode(input.ConsumeBool());
  step.set_learn(input.ConsumeBool());
  step.set_local(input.ConsumeBool());
  if (const int row_count = input.ConsumeIntegralInRange(0, 4); row_count > 0) {
    step.mutable_preview()->set_rows(row_count);
    step.mutable_preview()->set_columns(2);
    FillValues(input, 2 * row_count, *step.mutable_preview()->mutable_values());
  }
  return step;
}

v1::Decision SendAndCheckStep(service::StepProcessor& processor, const v1::Step& step) {
  v1::StepRequest request;
  *request.add_steps() = step;
  request.mutable_steps(0)->set_session("fuzzed");
  v1::StepResponse response;
  const auto completion = std::make_shared<std::promise<void>>();
  processor.ProcessRequest(request, response, [completion] { completion->set_value(); });
  completion->get_future().wait();

  CheckInvariant(response.decisions_size() == 1, "a step gets one decision");
  const v1::Decision& decision = response.decisions(0);
  // The applied action that a client reports need not be within the limits.
  const bool echoes_applied_action =
      decision.status() == v1::STATUS_MANUAL || decision.status() == v1::STATUS_ACKNOWLEDGED;
  const auto is_feasible = [](double action) {
    return kActionMin <= action && action <= kActionMax;
  };
  if (decision.action_size() != 1 || (!echoes_applied_action && !is_feasible(decision.action(0))) ||
      !std::ranges::all_of(decision.mean(), is_feasible)) {
    CheckInvariant(false, "the action is within the limits",
                   step.DebugString() + decision.DebugString());
  }
  return decision;
}

void FuzzSteps(FuzzedDataProvider& input) {
  static ServiceFixture fixture;
  service::SessionManager& session_manager = fixture.context->session_manager;
  v1::OpenSessionRequest open_request;
  open_request.set_session("fuzzed");
  *open_request.mutable_spec() = fixture.spec;
  v1::SessionOptions& options = *open_request.mutable_spec()->mutable_session();
  options.set_strategy(static_cast<v1::Strategy>(
      input.ConsumeIntegralInRange<int>(v1::STRATEGY_EXACT, v1::Strategy_MAX)));
  if (ConsumeRareEvent(input)) options.set_horizon(input.ConsumeIntegralInRange(1, 12));
  if (ConsumeRareEvent(input)) options.set_lags(input.ConsumeIntegralInRange(1, 3));
  if (ConsumeRareEvent(input)) options.set_forgetting(0.9);
  if (!session_manager.OpenSession(open_request, {}).ok()) return;

  service::StepProcessor processor(*fixture.context, fixture.environment, {},
                                   service::StepProcessor::ConnectionKind::kStream);
  int64_t next_step = 0;
  while (input.remaining_bytes() > 0) {
    const v1::Step step = ConsumeStep(input, next_step);
    if (SendAndCheckStep(processor, step).error().empty()) {
      next_step = std::max(next_step, step.step() + 1);
    }
  }
  v1::Step valid_step;
  valid_step.set_step(next_step);
  valid_step.mutable_state()->Resize(2, 0.5);
  const v1::Decision decision = SendAndCheckStep(processor, valid_step);
  CheckInvariant(decision.error().empty(), "a valid step is still accepted", decision.error());
  CheckInvariant(session_manager.DeleteSource("tank", "fuzzed").ok(), "the session can be deleted");
}

}  // namespace
}  // namespace fpd::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  fpd::fuzz::FuzzSteps(input);
  return 0;
}
