// Processes the step requests of one connection, on any transport, up to their durable responses.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fpd/v1/step.pb.h"
#include "server/common/auth/authorizer.h"
#include "server/service/session/service_context.h"

namespace fpd::service {

// Handles one request at a time. On a stream it never blocks the calling thread, which other
// streams share: fast steps run inline, and the others on the thread pool.
class StepProcessor {
 public:
  enum class ConnectionKind : uint8_t {
    // Takes over each session that it steps without a lease.
    kStream,
    // Has its own thread, as an HTTP request does. It takes no session over, and step number -1
    // means the session's next step.
    kUnaryCall,
  };

  StepProcessor(ServiceContext& context, EnvironmentPtr environment, auth::Caller caller,
                ConnectionKind kind);

  // A precondition of ProcessRequest.
  static absl::Status CheckRequestSize(const v1::StepRequest& request);

  // Fills the empty `response`, and calls `on_done` once, on any thread, when it may be sent. Both
  // messages must live until then, and `on_done` may destroy this object. With
  // `has_dedicated_thread`, the calling thread may be used to run one commit.
  void ProcessRequest(const v1::StepRequest& request, v1::StepResponse& response,
                      std::function<void()> on_done, bool has_dedicated_thread = false);

  // Calls `on_done` once all of this connection's steps are durable, or one of them is lost.
  void FlushSteps(std::function<void(absl::Status)> on_done);

 private:
  struct SessionHandle {
    std::shared_ptr<SessionCacheEntry> entry;
    LeaseState lease_state;
  };

  void ProcessRemainingSteps(bool can_block);
  // Returns false, without processing the step, if that could block and `can_block` is false.
  bool TryProcessStep(const v1::Step& step, bool can_block, v1::Decision& reply);
  v1::Step AssignStepNumber(v1::Step step, const Session& session) const;
  absl::StatusOr<SessionHandle*> GetSessionHandle(const std::string& name);
  void FinishRequest(const absl::Status& commit_status);

  ServiceContext& context_;
  const EnvironmentPtr environment_;
  const auth::Caller caller_;
  const ConnectionKind kind_;
  absl::flat_hash_map<std::string, SessionHandle> sessions_;
  const uint64_t initial_store_generation_;
  size_t unsynced_bytes_ = 0;

  // The request in progress.
  const v1::StepRequest* request_ = nullptr;
  v1::StepResponse* response_ = nullptr;
  std::function<void()> on_done_;
  bool has_dedicated_thread_ = false;
  std::chrono::steady_clock::time_point start_time_;
  std::vector<v1::Decision*> uncommitted_replies_;
  CommitPosition awaited_commit_;
  int64_t rule_value_count_ = 0;  // The gain and covariance entries in the response so far.
};

}  // namespace fpd::service
