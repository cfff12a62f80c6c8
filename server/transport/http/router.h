// Maps paths to handlers, and applies the checks common to all requests.
#pragma once

#include "server/common/auth/authorizer.h"
#include "server/transport/http/browser_guard.h"
#include "server/transport/http/http.h"

namespace fpd::service {
class ServiceContext;
}

namespace fpd::http {

class Router : public RequestHandler {
 public:
  Router(service::ServiceContext& service_context, const auth::Authorizer& authorizer,
         HostPolicy host_policy)
      : service_context_(service_context),
        authorizer_(authorizer),
        host_policy_(std::move(host_policy)) {}

  std::optional<Response> CheckRequestHead(const Request& request) const override;
  Response HandleRequest(const Request& request) const override;

 private:
  Response ReportError(const absl::Status& status, std::optional<int> code = std::nullopt) const;

  service::ServiceContext& service_context_;
  const auth::Authorizer& authorizer_;
  HostPolicy host_policy_;
};

}  // namespace fpd::http
