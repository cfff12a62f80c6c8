#include "server/transport/http/browser_guard.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arpa/inet.h>

#include "proto/support/status.h"

namespace fpd::http {
namespace {

// Strips the port and IPv6 brackets.
std::string ParseHostName(const std::string& host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return absl::AsciiStrToLower(host.substr(0, host.rfind(':')));
}

bool IsIpAddress(const std::string& name) {
  in6_addr address{};
  return inet_pton(AF_INET, name.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, name.c_str(), &address) == 1;
}

}  // namespace

absl::Status CheckHost(const Request& request, const HostPolicy& policy) {
  const std::string name = ParseHostName(request.GetHeader("host"));
  // Browsers always send Host, but some embedded clients do not.
  if (policy.allow_any_name || name.empty() || name == "localhost" || IsIpAddress(name) ||
      absl::EqualsIgnoreCase(name, policy.listen_host) ||
      (policy.allow_single_label_names && !absl::StrContains(name, '.'))) {
    return absl::OkStatus();
  }
  return MakePermissionDeniedError(
      "Host: a server with neither tokens nor TLS does not answer to this name; call it by its "
      "address or as localhost, or give it --secrets");
}

absl::Status CheckOrigin(const Request& request) {
  const std::string fetch_site = request.GetHeader("sec-fetch-site");
  const std::string origin = request.GetHeader("origin");
  const std::string host = request.GetHeader("host");
  // Sec-Fetch-Site takes precedence, because a proxy may have rewritten Host.
  const bool is_same_origin =
      fetch_site.empty()
          ? origin.empty() || origin == "http://" + host || origin == "https://" + host
          : fetch_site == "same-origin" || fetch_site == "none";
  return is_same_origin
             ? absl::OkStatus()
             : MakePermissionDeniedError("Origin: other web pages may not call this server");
}

absl::Status CheckPreflightRequired(const Request& request) {
  const std::string type = request.GetMediaType();
  if (type == kJsonType || type == "application/yaml" ||
      request.headers.contains("x-requested-with") ||
      absl::StartsWithIgnoreCase(request.GetHeader("authorization"), "Bearer ")) {
    return absl::OkStatus();
  }
  return MakeInvalidArgumentError(
      "Content-Type: must be application/json or application/yaml, unless the request has a "
      "token or an X-Requested-With header");
}

}  // namespace fpd::http
