// Helpers that create and propagate absl::Status. fpd/v1/service.proto defines the status codes.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <string>
#include <utility>

namespace fpd {

template <absl::StatusCode Code>
struct ErrorFactory {
  template <typename... Args>
  absl::Status operator()(fmt::format_string<Args...> format, Args&&... args) const {
    return {Code, fmt::format(format, std::forward<Args>(args)...)};
  }
};

// Each takes a fmt format string and its arguments:
//   MakeInvalidArgumentError("{}: must be positive, got {}", field, value)
inline constexpr ErrorFactory<absl::StatusCode::kInvalidArgument> MakeInvalidArgumentError;
inline constexpr ErrorFactory<absl::StatusCode::kNotFound> MakeNotFoundError;
inline constexpr ErrorFactory<absl::StatusCode::kAlreadyExists> MakeAlreadyExistsError;
inline constexpr ErrorFactory<absl::StatusCode::kFailedPrecondition> MakeFailedPreconditionError;
inline constexpr ErrorFactory<absl::StatusCode::kAborted> MakeAbortedError;
inline constexpr ErrorFactory<absl::StatusCode::kUnavailable> MakeUnavailableError;
inline constexpr ErrorFactory<absl::StatusCode::kResourceExhausted> MakeResourceExhaustedError;
inline constexpr ErrorFactory<absl::StatusCode::kPermissionDenied> MakePermissionDeniedError;
inline constexpr ErrorFactory<absl::StatusCode::kDataLoss> MakeDataLossError;

// Debian's absl::string_view is not std::string_view, and neither fmt nor protobuf accepts it.
inline std::string GetErrorMessage(const absl::Status& status) {
  return std::string(status.message());
}

}  // namespace fpd

#define FPD_RETURN_IF_ERROR(expression)                                              \
  do {                                                                               \
    if (absl::Status fpd_status = (expression); !fpd_status.ok()) return fpd_status; \
  } while (false)

// FPD_ASSIGN_OR_RETURN(const Matrix gain, SolveProblem(problem));
#define FPD_ASSIGN_OR_RETURN(target, ...) \
  FPD_ASSIGN_OR_RETURN_IMPL(FPD_CONCAT(fpd_result_, __LINE__), target, __VA_ARGS__)

#define FPD_ASSIGN_OR_RETURN_IMPL(result, target, ...) \
  auto result = (__VA_ARGS__);                         \
  if (!(result).ok()) return (result).status();        \
  target = *std::move(result)  // NOLINT(bugprone-macro-parentheses): it may be a declaration

#define FPD_CONCAT(a, b) FPD_CONCAT_IMPL(a, b)
#define FPD_CONCAT_IMPL(a, b) a##b
