// The argument of a route handler.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "proto/support/status.h"
#include "server/common/auth/authorizer.h"
#include "server/service/session/service_context.h"
#include "server/transport/http/http.h"

namespace fpd::http {

// An existing environment, and a caller who is authorized for it.
struct AuthorizedTarget {
  auth::Caller caller;
  service::EnvironmentPtr environment;

  const std::string& environment_name() const { return environment->message.name(); }
};

struct CallContext {
  absl::StatusOr<auth::Caller> AuthorizeCall(std::string_view environment) const {
    return authorizer.AuthorizeCall(rpc_name, request.GetHeader("authorization"), environment);
  }

  // Authorizes the call for the `environment` query parameter, and looks that environment up.
  absl::StatusOr<AuthorizedTarget> AuthorizeTarget() const {
    const std::string name = request.GetParameter("environment");
    FPD_ASSIGN_OR_RETURN(auth::Caller caller, AuthorizeCall(name));
    if (name.empty()) {
      return MakeInvalidArgumentError("environment: is missing; add ?environment=NAME");
    }
    FPD_ASSIGN_OR_RETURN(service::EnvironmentPtr environment,
                         service_context.catalog.FindEnvironment(name));
    return AuthorizedTarget{std::move(caller), std::move(environment)};
  }

  const Request& request;
  service::ServiceContext& service_context;
  const auth::Authorizer& authorizer;
  std::string_view rpc_name;
};

}  // namespace fpd::http
