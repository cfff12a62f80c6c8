#include "server/transport/http/router.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "client/web/charts/assets.h"
#include "client/web/dashboard/assets.h"
#include "proto/text/read.h"
#include "server/transport/http/api.h"
#include "server/transport/http/coverage.h"
#include "server/transport/http/series.h"
#include "server/transport/http/sources.h"

namespace fpd::http {
namespace {

// The dashboard's static files contain no data, so they require no token.
struct StaticFile {
  std::string_view path;
  const char* type;
  const std::string_view* text;
};

constexpr const char* kScriptType = "text/javascript; charset=utf-8";
constexpr const char* kStyleType = "text/css; charset=utf-8";
constexpr auto kStaticFiles = std::to_array<StaticFile>({
    {"/", "text/html; charset=utf-8", &assets::kDashboardPage},
    {"/icon.svg", "image/svg+xml", &assets::kDashboardIcon},
    {"/charts.css", kStyleType, &assets::kChartStyle},
    {"/charts.js", kScriptType, &assets::kChartScript},
    {"/dashboard.css", kStyleType, &assets::kDashboardStyle},
    {"/dashboard.js", kScriptType, &assets::kDashboardScript},
});

struct Route {
  std::string_view method;
  std::string_view path;
  std::string_view rpc_name;  // Selects the access rule.
  absl::StatusOr<std::string> (*handler)(const CallContext&);
  std::array<std::string_view, 6> parameters;
  const char* type = kJsonType;
};

constexpr auto kRoutes = std::to_array<Route>({
    {"POST", "/v1/step", "Step", ProcessStep, {"environment", "session"}},
    {"POST", "/v1/open", "OpenSession", OpenSession, {"environment", "session"}},
    {"POST", "/v1/close", "CloseSession", CloseSession, {"environment", "session"}},
    {"GET", "/v1/session", "GetSession", GetSession, {"environment", "session"}},
    {"GET", "/v1/sessions", "ListSessions", ListSessions, {"environment", "page_token"}},
    {"GET", "/v1/environment", "GetEnvironment", GetEnvironment, {"environment"}},
    {"GET", "/v1/environments", "ListEnvironments", ListEnvironments, {"page_token"}},
    {"GET", "/v1/ideal", "GetIdeal", GetIdeal, {"environment", "name", "version"}},
    {"GET", "/v1/ideals", "ListIdeals", ListIdeals, {"environment", "name", "page_token"}},
    {"GET", "/metrics", "Metrics", GetMetrics, {}, "text/plain; version=0.0.4; charset=utf-8"},

    // Internal endpoints of the dashboard, without a stability guarantee.
    {"GET", "/data/source", "ListSources", GetSource, {"environment", "source"}},
    {"GET", "/data/sources", "ListSources", ListSources, {"environment", "page_token"}},
    {"GET", "/data/coverage", "Export", GetCoverage, {"environment", "x", "y"}},
    {"GET",
     "/data/series",
     "Export",
     GetSeries,
     {"environment", "source", "from", "to", "width", "page"}},
});

template <typename Entry, size_t Size>
const Entry* FindByPath(const std::array<Entry, Size>& entries, std::string_view path) {
  const auto* found = std::ranges::find(entries, path, &Entry::path);
  return found == entries.end() ? nullptr : found;
}

absl::Status CheckParameters(const Request& request, const Route& route) {
  const std::span known_names(route.parameters.begin(), std::ranges::find(route.parameters, ""));
  for (const auto& [name, value] : request.parameters) {
    // Names are copied into protobuf strings, and invalid UTF-8 would serialize but fail to parse.
    if (!text::IsUtf8(name) || !text::IsUtf8(value)) {
      return MakeInvalidArgumentError("the URL is not UTF-8");
    }
    if (!std::ranges::contains(known_names, name)) {
      return MakeInvalidArgumentError("{:.64}: unknown parameter; {} takes [{}]", name, route.path,
                                      fmt::join(known_names, ", "));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<Response> Router::CheckRequestHead(const Request& request) const {
  if (const absl::Status status = CheckHost(request, host_policy_); !status.ok()) {
    return ReportError(status);
  }
  const Route* route = FindByPath(kRoutes, request.path);
  if (route == nullptr && FindByPath(kStaticFiles, request.path) == nullptr) {
    return MakeErrorResponse(
        MakeNotFoundError("no such path; a control loop uses POST /v1/open and POST /v1/step"));
  }
  const std::string_view method = route == nullptr ? "GET" : route->method;
  if (method != (request.method == "HEAD" ? "GET" : request.method)) {
    return ReportError(MakeInvalidArgumentError("{} takes {}", request.path, method), 405);
  }
  if (route == nullptr) return std::nullopt;

  absl::Status status = CheckOrigin(request);
  if (status.ok() && method == "POST") {
    if (const absl::Status preflight = CheckPreflightRequired(request); !preflight.ok()) {
      return ReportError(preflight, 415);
    }
  }
  status.Update(CheckParameters(request, *route));
  // Rejects an unauthorized request before buffering its body. The handler authorizes it again for
  // its environment.
  if (status.ok() && method == "POST") {
    status = CallContext{request, service_context_, authorizer_, route->rpc_name}
                 .AuthorizeCall("")
                 .status();
  }
  return status.ok() ? std::nullopt : std::optional(ReportError(status));
}

Response Router::HandleRequest(const Request& request) const {
  const Route* route = FindByPath(kRoutes, request.path);
  if (route == nullptr) {
    const StaticFile& file = *FindByPath(kStaticFiles, request.path);
    return {.type = file.type, .body = std::string(*file.text)};
  }
  absl::StatusOr<std::string> body =
      route->handler({request, service_context_, authorizer_, route->rpc_name});
  if (!body.ok()) return ReportError(body.status());
  if (!body->ends_with('\n')) *body += '\n';
  return {.type = route->type, .body = *std::move(body)};
}

Response Router::ReportError(const absl::Status& status, std::optional<int> code) const {
  service_context_.metrics.CountFailedCall(status.code());
  return MakeErrorResponse(status, code);
}

}  // namespace fpd::http
