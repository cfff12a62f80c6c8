// The API calls on sessions, except for steps, which StepProcessor handles.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "fpd/v1/spec.pb.h"
#include "server/common/auth/authorizer.h"
#include "server/service/session/session_cache.h"
#include "server/service/spec/fields.h"

namespace fpd::service {

// Thread-safe. Every method may block on a controller design or on the disk.
class SessionManager {
 public:
  SessionManager(const SessionDependencies& dependencies, SessionCache& cache)
      : dependencies_(dependencies), cache_(cache) {}

  absl::StatusOr<v1::DesignResponse> DesignController(const v1::Spec& spec,
                                                      const auth::Caller& caller);
  absl::StatusOr<v1::OpenSessionResponse> OpenSession(const v1::OpenSessionRequest& request,
                                                      const auth::Caller& caller);
  absl::StatusOr<v1::GetSessionResponse> GetSession(const std::string& environment_name,
                                                    const std::string& name);
  absl::StatusOr<v1::ListSessionsResponse> ListSessions(const v1::ListSessionsRequest& request);
  absl::StatusOr<v1::Session> SwitchIdeal(const v1::SwitchIdealRequest& request,
                                          const auth::Caller& caller);
  absl::Status CloseSession(const std::string& environment_name, const std::string& name,
                            const auth::Caller& caller);
  // Deletes a session or an import, with all its steps.
  absl::Status DeleteSource(const std::string& environment_name, const std::string& name);

 private:
  absl::StatusOr<std::shared_ptr<SessionCacheEntry>> GetCacheEntry(
      const std::string& environment_name, const std::string& name);
  // Applies the spec if its environment is new, in which case no running session is affected.
  absl::Status CreateEnvironmentIfAbsent(const v1::Spec& spec, const auth::Caller& caller);
  // Also fails if the spec would relax a limit while a session other than `name` is connected:
  // only an explicit Apply call may do that.
  absl::StatusOr<Catalog::ApplyResult> DryRunApply(const v1::Spec& spec, const std::string& name,
                                                   const auth::Caller& caller);
  // Applies the spec only after the controller was built, because running sessions adopt its ideal.
  absl::StatusOr<SessionParameters> PrepareSession(const v1::Spec& spec, const std::string& name,
                                                   const auth::Caller& caller,
                                                   RepeatedString& notices);
  absl::Status ResumeSession(Session& session, const v1::Spec& spec, const auth::Caller& caller,
                             RepeatedString& notices);

  const SessionDependencies dependencies_;
  SessionCache& cache_;
};

}  // namespace fpd::service
