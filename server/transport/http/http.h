// HTTP requests and responses, independent of the server library.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace fpd::http {

struct Request {
  using Fields = std::map<std::string, std::string, std::less<>>;

  // Both return an empty string if `name` is absent. Header names are in lower case.
  std::string GetHeader(std::string_view name) const;
  std::string GetParameter(std::string_view name) const;
  // Parses the query parameter `name`.
  absl::StatusOr<int64_t> GetNonNegativeInteger(std::string_view name, int64_t default_value) const;
  // Returns the Content-Type in lower case, without its parameters.
  std::string GetMediaType() const;

  std::string method;
  std::string path;
  Fields parameters;
  Fields headers;
  std::string body;
};

inline constexpr const char* kJsonType = "application/json";
inline constexpr const char* kFormType = "application/x-www-form-urlencoded";

struct Response {
  int code = 200;
  const char* type = kJsonType;
  std::string body;
};

// The body is {"error": ..., "code": ...}. `code` overrides the HTTP status that `status` maps to.
Response MakeErrorResponse(const absl::Status& status, std::optional<int> code = std::nullopt);

// Implementations must be thread-safe.
class RequestHandler {
 public:
  virtual ~RequestHandler() = default;
  // Called before the body arrives. Returning a response rejects the request and discards its body.
  virtual std::optional<Response> CheckRequestHead(const Request& request) const = 0;
  // Called for a complete request that was not rejected.
  virtual Response HandleRequest(const Request& request) const = 0;
};

}  // namespace fpd::http
