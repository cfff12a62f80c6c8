#include "server/service/session/session_manager.h"

#include <google/protobuf/util/message_differencer.h>

#include <random>
#include <utility>
#include <vector>

#include "proto/support/status.h"
#include "server/service/catalog/spec_effects.h"
#include "server/service/factory/session_options.h"
#include "server/service/session/decision_message.h"
#include "server/service/spec/bounds.h"

namespace fpd::service {
namespace {

std::string GenerateSessionName() {
  std::random_device random;
  return fmt::format("s-{:08x}{:04x}", random(), random() & 0xffff);
}

// Returns the ideal that a spec refers to, with version 0 if the session is to track the latest
// version. An unnamed ideal is private to its spec, so it is pinned.
v1::IdealRef GetRequestedIdeal(const v1::Ideal& spec_ideal, const v1::Ideal& stored_ideal) {
  v1::IdealRef reference;
  reference.set_name(stored_ideal.name());
  if (HasIdealDistributions(spec_ideal) ? spec_ideal.name().empty() : spec_ideal.version() != 0) {
    reference.set_version(stored_ideal.version());
  }
  return reference;
}

void AppendNotices(const Catalog::ApplyResult& result, RepeatedString& notices) {
  for (std::string& notice : BuildNotices(result)) notices.Add(std::move(notice));
}

// Returns the fields of a new session that do not depend on its controller.
absl::StatusOr<v1::Session> BuildSessionDescription(const v1::Spec& spec,
                                                    const Catalog::ApplyResult& plan,
                                                    const std::string& name) {
  if (!plan.ideal) return MakeInvalidArgumentError("ideal: is missing");
  v1::Session session;
  FPD_ASSIGN_OR_RETURN(*session.mutable_options(),
                       ResolveOptions(spec.session(), *plan.environment));
  session.set_environment(plan.environment->message.name());
  session.set_name(name);
  session.set_pinned(GetRequestedIdeal(spec.ideal(), plan.ideal->message).version() != 0);
  return session;
}

}  // namespace

absl::StatusOr<v1::DesignResponse> SessionManager::DesignController(const v1::Spec& spec,
                                                                    const auth::Caller& caller) {
  FPD_RETURN_IF_ERROR(CreateEnvironmentIfAbsent(spec, caller));
  v1::DesignResponse response;
  FPD_ASSIGN_OR_RETURN(
      const SessionParameters parameters,
      PrepareSession(spec, GenerateSessionName(), caller, *response.mutable_notices()));
  WriteDesign(parameters.controller->ComputeDesign(), response);
  *response.mutable_options() = parameters.description.options();
  if (!spec.session().has_seed()) response.mutable_options()->clear_seed();
  return response;
}

absl::StatusOr<v1::OpenSessionResponse> SessionManager::OpenSession(
    const v1::OpenSessionRequest& request, const auth::Caller& caller) {
  const v1::Spec& spec = request.spec();
  const std::string name = request.session().empty() ? GenerateSessionName() : request.session();
  FPD_RETURN_IF_ERROR(CheckName(name, "session"));
  FPD_RETURN_IF_ERROR(CreateEnvironmentIfAbsent(spec, caller));
  FPD_ASSIGN_OR_RETURN(const auto entry, GetCacheEntry(spec.environment().name(), name));
  const std::scoped_lock lock(entry->mutex());

  v1::OpenSessionResponse response;
  FPD_ASSIGN_OR_RETURN(Session * session,
                       request.session().empty() ? nullptr : entry->FindSession());
  response.set_resumed(session != nullptr);
  if (session != nullptr) {
    FPD_RETURN_IF_ERROR(ResumeSession(*session, spec, caller, *response.mutable_notices()));
  } else {
    if (spec.session().scratch()) FPD_RETURN_IF_ERROR(cache_.CheckEphemeralCapacity());
    FPD_ASSIGN_OR_RETURN(SessionParameters parameters,
                         PrepareSession(spec, name, caller, *response.mutable_notices()));
    FPD_ASSIGN_OR_RETURN(auto created, Session::Create(dependencies_, std::move(parameters)));
    session = created.get();
    entry->SetSession(std::move(created));
  }
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment,
                       dependencies_.catalog.FindEnvironment(spec.environment().name()));
  *response.mutable_environment() = environment->message;
  *response.mutable_session() = session->GetDescription();
  const Checkpoint& state = session->state();
  response.set_lease(state.lease());
  if (const Matrix filter = session->GetFilterMatrix(); filter.size() > 0) {
    WriteMatrix(filter, response.mutable_filter());
  }
  if (state.has_latest_decision()) *response.mutable_latest() = state.latest_decision();
  return response;
}

absl::Status SessionManager::CreateEnvironmentIfAbsent(const v1::Spec& spec,
                                                       const auth::Caller& caller) {
  Catalog& catalog = dependencies_.catalog;
  if (catalog.FindEnvironment(spec.environment().name()).ok()) return absl::OkStatus();
  FPD_ASSIGN_OR_RETURN(const Catalog::ApplyResult plan, catalog.DryRunApply(spec, caller));
  FPD_RETURN_IF_ERROR(BuildSessionDescription(spec, plan, "").status());
  return catalog.ApplySpec(spec, caller).status();
}

absl::StatusOr<Catalog::ApplyResult> SessionManager::DryRunApply(const v1::Spec& spec,
                                                                 const std::string& name,
                                                                 const auth::Caller& caller) {
  FPD_ASSIGN_OR_RETURN(Catalog::ApplyResult plan, dependencies_.catalog.DryRunApply(spec, caller));
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr current,
                       dependencies_.catalog.FindEnvironment(spec.environment().name()));
  const auto field = FindRelaxedLimit(*current, *plan.environment);
  if (!field || !plan.environment_changed) return plan;
  if (const auto other_name = cache_.FindOtherConnectedSession(*current, name)) {
    return MakeFailedPreconditionError(
        "environment.{}: would be loosened while session '{}' is running; to do that, apply the "
        "spec first",
        *field, *other_name);
  }
  return plan;
}

absl::StatusOr<SessionParameters> SessionManager::PrepareSession(const v1::Spec& spec,
                                                                 const std::string& name,
                                                                 const auth::Caller& caller,
                                                                 RepeatedString& notices) {
  FPD_ASSIGN_OR_RETURN(const Catalog::ApplyResult plan, DryRunApply(spec, name, caller));
  AppendNotices(plan, notices);
  SessionParameters parameters{.environment = plan.environment,
                               .ideal = plan.ideal,
                               .auto_lags = !spec.session().has_lags()};
  FPD_ASSIGN_OR_RETURN(parameters.description, BuildSessionDescription(spec, plan, name));
  parameters.description.set_owner(caller.name);
  FPD_ASSIGN_OR_RETURN(parameters.controller,
                       dependencies_.controller_factory.CreateForNewSession(
                           *plan.environment, plan.ideal->distribution, parameters.description));
  if (!plan.environment_changed && !plan.ideal_changed) return parameters;

  // The controller was built from the dry run. The parts that the spec changes come from the spec,
  // so they have the same content now. The others may be stale, which the first step detects.
  FPD_ASSIGN_OR_RETURN(const Catalog::ApplyResult result,
                       dependencies_.catalog.ApplySpec(spec, caller));
  if (plan.environment_changed) parameters.environment = result.environment;
  if (plan.ideal_changed) parameters.ideal = result.ideal;
  return parameters;
}

absl::Status SessionManager::ResumeSession(Session& session, const v1::Spec& spec,
                                           const auth::Caller& caller, RepeatedString& notices) {
  using google::protobuf::util::MessageDifferencer;
  FPD_RETURN_IF_ERROR(session.CheckAccess(caller));
  const v1::Session description = session.GetDescription();
  FPD_RETURN_IF_ERROR(CheckOptionsUnchanged(spec.session(), description));
  FPD_RETURN_IF_ERROR(DryRunApply(spec, description.name(), caller).status());
  FPD_ASSIGN_OR_RETURN(const Catalog::ApplyResult result,
                       dependencies_.catalog.ApplySpec(spec, caller));
  AppendNotices(result, notices);
  if (!MessageDifferencer::Equals(session.state().initial_environment().model(),
                                  result.environment->message.model())) {
    notices.Add(
        "the session keeps the model that it opened with; open a new one to use this model");
  }

  // A client that restarts with an unchanged spec does not undo an intervening SwitchIdeal call.
  v1::IdealRef requested = session.state().requested_ideal();
  if (result.ideal) requested = GetRequestedIdeal(spec.ideal(), result.ideal->message);
  if (!MessageDifferencer::Equals(requested, session.state().requested_ideal())) {
    FPD_RETURN_IF_ERROR(session.SwitchIdeal(result.ideal, /*is_pinned=*/requested.version() != 0));
  }
  return session.TakeOver(requested);
}

absl::StatusOr<v1::GetSessionResponse> SessionManager::GetSession(
    const std::string& environment_name, const std::string& name) {
  FPD_ASSIGN_OR_RETURN(const auto entry, GetCacheEntry(environment_name, name));
  storage::Store& store = dependencies_.store;
  v1::GetSessionResponse response;
  uint64_t generation = 0;
  {
    const std::scoped_lock lock(entry->mutex());
    generation = store.generation();
    FPD_ASSIGN_OR_RETURN(const Session* session, entry->GetSession());
    const Checkpoint& state = session->state();
    *response.mutable_session() = session->GetDescription();
    if (state.has_latest_decision()) *response.mutable_latest() = state.latest_decision();
    *response.mutable_trace() = state.rule_trace();
  }
  // A client discards its copies of the steps before `next_step`, so they must be durable. The
  // flush is outside the lock, so that monitoring a session does not delay its steps.
  FPD_RETURN_IF_ERROR(store.Flush());
  if (generation != store.generation()) {
    return MakeUnavailableError("a commit failed while session '{}' was being read", name);
  }
  return response;
}

absl::StatusOr<v1::ListSessionsResponse> SessionManager::ListSessions(
    const v1::ListSessionsRequest& request) {
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment,
                       dependencies_.catalog.FindEnvironment(request.environment()));
  FPD_ASSIGN_OR_RETURN(const auto page, dependencies_.store.ListSessions(
                                            environment->id, request.page_token(), kPageSize));
  v1::ListSessionsResponse response;
  response.mutable_sessions()->Add(page.begin(), page.end());
  if (page.size() == kPageSize) response.set_next_page_token(page.back().name());
  return response;
}

absl::StatusOr<v1::Session> SessionManager::SwitchIdeal(const v1::SwitchIdealRequest& request,
                                                        const auth::Caller& caller) {
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment,
                       dependencies_.catalog.FindEnvironment(request.environment()));
  FPD_ASSIGN_OR_RETURN(const auto entry, GetCacheEntry(request.environment(), request.session()));
  const std::scoped_lock lock(entry->mutex());
  FPD_ASSIGN_OR_RETURN(Session* const session, entry->GetSession());
  FPD_RETURN_IF_ERROR(session->CheckAccess(caller));
  const v1::IdealRef& requested = request.ideal();
  FPD_ASSIGN_OR_RETURN(IdealPtr ideal, dependencies_.catalog.FindIdeal(
                                           *environment, requested.name(), requested.version()));
  FPD_RETURN_IF_ERROR(
      session->SwitchIdeal(std::move(ideal), /*is_pinned=*/requested.version() != 0));
  return session->GetDescription();
}

absl::Status SessionManager::CloseSession(const std::string& environment_name,
                                          const std::string& name, const auth::Caller& caller) {
  FPD_ASSIGN_OR_RETURN(const auto entry, GetCacheEntry(environment_name, name));
  const std::scoped_lock lock(entry->mutex());
  FPD_ASSIGN_OR_RETURN(Session* const session, entry->GetSession());
  if (session->GetDescription().closed()) return absl::OkStatus();
  FPD_RETURN_IF_ERROR(session->CheckAccess(caller));
  absl::Status status = session->Close();
  entry->SetSession(nullptr);
  return status;
}

absl::Status SessionManager::DeleteSource(const std::string& environment_name,
                                          const std::string& name) {
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment,
                       dependencies_.catalog.FindEnvironment(environment_name));
  FPD_ASSIGN_OR_RETURN(const auto entry, GetCacheEntry(environment_name, name));
  const std::scoped_lock lock(entry->mutex());
  if (const Session* session = entry->GetLoadedSession();
      session == nullptr || !session->is_ephemeral()) {
    FPD_RETURN_IF_ERROR(dependencies_.store.DeleteSource(environment->id, name));
  }
  entry->SetSession(nullptr);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<SessionCacheEntry>> SessionManager::GetCacheEntry(
    const std::string& environment_name, const std::string& name) {
  FPD_RETURN_IF_ERROR(CheckName(name, "session"));
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment,
                       dependencies_.catalog.FindEnvironment(environment_name));
  return cache_.GetEntry(*environment, name);
}

}  // namespace fpd::service
