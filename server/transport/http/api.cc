#include "server/transport/http/api.h"

#include <future>
#include <memory>

#include "proto/text/read.h"
#include "proto/text/write.h"
#include "server/service/session/step_processor.h"
#include "server/transport/http/listener.h"

namespace fpd::http {
namespace {

constexpr int64_t kNextStep = -1;

template <typename Message>
absl::StatusOr<std::string> FormatResultAsJson(const absl::StatusOr<Message>& message) {
  if (!message.ok()) return message.status();
  return text::ToJson(*message);
}

// Octave can post only forms, so the text is also accepted as the single form field `body`.
std::string GetBodyText(const Request& request) {
  constexpr std::string_view kFormPrefix = "body=";
  const bool is_form = request.GetMediaType() == kFormType && request.body.starts_with(kFormPrefix);
  return is_form ? DecodeFormField(request.body.substr(kFormPrefix.size())) : request.body;
}

// Takes `parameter` from the URL or the body. If both give it, they must be equal.
absl::Status ResolveName(const Request& request, std::string_view parameter,
                         std::string& body_value) {
  const std::string url_value = request.GetParameter(parameter);
  if (body_value.empty()) body_value = url_value;
  if (body_value.empty()) {
    return MakeInvalidArgumentError("{0}: is missing; add {0}=NAME to the URL", parameter);
  }
  if (url_value.empty() || url_value == body_value) return absl::OkStatus();
  return MakeInvalidArgumentError("{}: the URL names '{:.64}', and the body '{:.64}'", parameter,
                                  url_value, body_value);
}

v1::Decision ProcessStepBlocking(service::ServiceContext& service_context,
                                 const AuthorizedTarget& target, const v1::StepRequest& request) {
  service::StepProcessor processor(service_context, target.environment, target.caller,
                                   service::StepProcessor::ConnectionKind::kUnaryCall);
  v1::StepResponse response;
  // Shared ownership: set_value may still be running when this thread wakes and returns.
  const auto completion = std::make_shared<std::promise<void>>();
  const std::future<void> completed = completion->get_future();
  processor.ProcessRequest(request, response, [completion] { completion->set_value(); });
  completed.wait();
  return std::move(*response.mutable_decisions(0));
}

}  // namespace

absl::StatusOr<std::string> OpenSession(const CallContext& call) {
  v1::OpenSessionRequest request;
  request.set_session(call.request.GetParameter("session"));
  if (const std::string spec = GetBodyText(call.request); !spec.empty()) {
    FPD_RETURN_IF_ERROR(text::ParseMessage(spec, *request.mutable_spec()));
  }
  std::string& environment = *request.mutable_spec()->mutable_environment()->mutable_name();
  FPD_RETURN_IF_ERROR(ResolveName(call.request, "environment", environment));
  FPD_ASSIGN_OR_RETURN(const auth::Caller caller, call.AuthorizeCall(environment));
  return FormatResultAsJson(call.service_context.session_manager.OpenSession(request, caller));
}

absl::StatusOr<std::string> ProcessStep(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(AuthorizedTarget target, call.AuthorizeTarget());
  // The session must be in the URL, so that an unparsable body can still end its episode.
  if (call.request.GetParameter("session").empty()) {
    return MakeInvalidArgumentError("session: is missing; add session=NAME to the URL");
  }
  v1::StepRequest request;
  v1::Step& step = *request.add_steps();
  step.set_step(kNextStep);
  const absl::Status parse_status = text::ParseStep(GetBodyText(call.request), step);
  if (!parse_status.ok()) {
    // The plant has advanced a step and still needs an action. A step without a state handles both.
    step.Clear();
    step.set_step(kNextStep);
  }
  FPD_RETURN_IF_ERROR(ResolveName(call.request, "session", *step.mutable_session()));

  v1::Decision decision = ProcessStepBlocking(call.service_context, target, request);
  // After a migration starts, no step may be acknowledged that the backup might lack.
  FPD_RETURN_IF_ERROR(call.authorizer.ReauthorizeCaller(target.caller));
  const auto code = static_cast<absl::StatusCode>(decision.error_code());
  if (decision.action().empty() && code != absl::StatusCode::kOk) {
    return absl::Status(code, decision.error());
  }
  if (!parse_status.ok() && code == absl::StatusCode::kInvalidArgument) {
    decision.set_error(GetErrorMessage(parse_status));
  }
  return text::ToJson(decision);
}

absl::StatusOr<std::string> CloseSession(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const AuthorizedTarget target, call.AuthorizeTarget());
  FPD_RETURN_IF_ERROR(call.service_context.session_manager.CloseSession(
      target.environment_name(), call.request.GetParameter("session"), target.caller));
  return "{}";
}

absl::StatusOr<std::string> GetSession(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const AuthorizedTarget target, call.AuthorizeTarget());
  return FormatResultAsJson(call.service_context.session_manager.GetSession(
      target.environment_name(), call.request.GetParameter("session")));
}

absl::StatusOr<std::string> ListSessions(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const AuthorizedTarget target, call.AuthorizeTarget());
  v1::ListSessionsRequest request;
  request.set_environment(target.environment_name());
  request.set_page_token(call.request.GetParameter("page_token"));
  return FormatResultAsJson(call.service_context.session_manager.ListSessions(request));
}

absl::StatusOr<std::string> GetEnvironment(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const AuthorizedTarget target, call.AuthorizeTarget());
  return FormatResultAsJson(
      call.service_context.catalog_service.GetEnvironment(target.environment_name()));
}

absl::StatusOr<std::string> ListEnvironments(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const auth::Caller caller, call.AuthorizeCall(""));
  v1::ListEnvironmentsRequest request;
  request.set_page_token(call.request.GetParameter("page_token"));
  return text::ToJson(call.service_context.catalog_service.ListEnvironments(request, caller));
}

absl::StatusOr<std::string> GetIdeal(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const AuthorizedTarget target, call.AuthorizeTarget());
  FPD_ASSIGN_OR_RETURN(const int64_t version, call.request.GetNonNegativeInteger("version", 0));
  v1::GetIdealRequest request;
  request.set_environment(target.environment_name());
  request.mutable_ideal()->set_name(call.request.GetParameter("name"));
  request.mutable_ideal()->set_version(version);
  v1::GetIdealResponse response;
  FPD_ASSIGN_OR_RETURN(*response.mutable_ideal(),
                       call.service_context.catalog_service.GetIdeal(request));
  return text::ToJson(response);
}

absl::StatusOr<std::string> ListIdeals(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const AuthorizedTarget target, call.AuthorizeTarget());
  v1::ListIdealsRequest request;
  request.set_environment(target.environment_name());
  request.set_name(call.request.GetParameter("name"));
  request.set_page_token(call.request.GetParameter("page_token"));
  return FormatResultAsJson(call.service_context.catalog_service.ListIdeals(request));
}

absl::StatusOr<std::string> GetMetrics(const CallContext& call) {
  FPD_RETURN_IF_ERROR(call.AuthorizeCall("").status());
  return call.service_context.FormatMetrics();
}

}  // namespace fpd::http
