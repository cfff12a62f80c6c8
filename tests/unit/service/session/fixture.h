// A ServiceContext on a temporary database, which tests call without a transport.
#pragma once

#include <fmt/core.h>

#include <future>
#include <memory>
#include <string>

#include "proto/text/read.h"
#include "server/service/session/service_context.h"
#include "server/service/session/step_processor.h"
#include "tests/support/storage/fixture.h"

namespace fpd::service {

using storage::testing::RequireOk;

inline v1::Spec ParseSpec(const std::string& yaml) {
  v1::Spec spec;
  RequireOk(text::ParseMessage(yaml, spec));
  return spec;
}

// The environment "e", x' = 0.9 x + 0.5 u, with action limits, a sensor range and a safe action.
inline v1::Spec MakeSpec(const std::string& session_yaml = "{}", double state_precision = 1) {
  return ParseSpec(fmt::format(R"(
      environment: {{name: e, states: [x], actions: [u], action_min: [-3], action_max: [3],
                     action_max_change: [2], state_min: [-50], state_max: [50], safe_action: [0],
                     ride_through: 2, model: {{A: [[0.9]], B: [[0.5]], noise: {{std: [1]}}}}}}
      ideal: {{name: i, state: {{precision: [{}]}}, action: {{precision: [1]}}}}
      session: {})",
                               state_precision, session_yaml));
}

inline v1::Step MakeStep(const std::string& session, int64_t step_number, double measurement) {
  v1::Step step;
  step.set_session(session);
  step.set_step(step_number);
  step.add_state(measurement);
  return step;
}

// Blocks until the decision is ready. Even and odd steps use the two ways to commit.
inline v1::Decision SendStep(StepProcessor& processor, const v1::Step& step) {
  v1::StepRequest request;
  *request.add_steps() = step;
  v1::StepResponse response;
  const auto completion = std::make_shared<std::promise<void>>();
  const std::future<void> future = completion->get_future();
  processor.ProcessRequest(
      request, response, [completion] { completion->set_value(); },
      /*has_dedicated_thread=*/step.step() % 2 == 0);
  future.wait();
  return response.decisions(0);
}

class TestService {
 public:
  explicit TestService(const SessionCache::Options& cache_options = {})
      : cache_options_(cache_options) {
    RestartService();
  }

  ServiceContext& context() const { return *context_; }

  // Discards all state in memory. No StepProcessor may be alive.
  void RestartService() {
    context_.reset();
    context_ = RequireOk(ServiceContext::Open(
        {.store = {.directory = directory_.path()}, .session_cache = cache_options_}));
  }

  absl::StatusOr<v1::OpenSessionResponse> OpenSession(const std::string& name,
                                                      const v1::Spec& spec) const {
    v1::OpenSessionRequest request;
    *request.mutable_spec() = spec;
    request.set_session(name);
    return context_->session_manager.OpenSession(request, {});
  }

  StepProcessor OpenStream() const {
    return {*context_,
            RequireOk(context_->catalog.FindEnvironment("e")),
            {},
            StepProcessor::ConnectionKind::kStream};
  }

 private:
  const SessionCache::Options cache_options_;
  const storage::testing::TemporaryDirectory directory_;
  std::unique_ptr<ServiceContext> context_;
};

}  // namespace fpd::service
