#include "server/transport/http/http.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "proto/support/status.h"
#include "proto/text/write.h"

namespace fpd::http {
namespace {

std::string GetField(const Request::Fields& fields, std::string_view name) {
  const auto entry = fields.find(name);
  return entry == fields.end() ? "" : entry->second;
}

int ToHttpStatusCode(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kInvalidArgument:
      return 400;
    case kUnauthenticated:
      return 401;
    case kPermissionDenied:
      return 403;
    case kNotFound:
      return 404;
    case kAborted:
    case kAlreadyExists:
    case kFailedPrecondition:
      return 409;
    case kResourceExhausted:
      return 429;
    case kUnavailable:
      return 503;
    default:
      return 500;
  }
}

}  // namespace

std::string Request::GetHeader(std::string_view name) const { return GetField(headers, name); }

std::string Request::GetParameter(std::string_view name) const {
  return GetField(parameters, name);
}

absl::StatusOr<int64_t> Request::GetNonNegativeInteger(std::string_view name,
                                                       int64_t default_value) const {
  if (!parameters.contains(name)) return default_value;
  int64_t value = 0;
  if (absl::SimpleAtoi(GetParameter(name), &value) && value >= 0) return value;
  return MakeInvalidArgumentError("{}: must be a non-negative integer, got '{:.64}'", name,
                                  GetParameter(name));
}

std::string Request::GetMediaType() const {
  const std::string type = GetHeader("content-type");
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(type.substr(0, type.find(';'))));
}

Response MakeErrorResponse(const absl::Status& status, std::optional<int> code) {
  return {.code = code.value_or(ToHttpStatusCode(status.code())),
          .body = fmt::format("{{\"error\":{},\"code\":\"{}\"}}\n",
                              text::FormatJsonString(GetErrorMessage(status)),
                              absl::AsciiStrToLower(absl::StatusCodeToString(status.code())))};
}

}  // namespace fpd::http
