#include "client/cli/requests.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "proto/text/read.h"

namespace fpd::cli {

absl::StatusOr<v1::Spec> LoadSpec(const std::string& path) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string text;
  for (char chunk[1 << 14]; file && text.size() <= text::kMaxBytes;) {
    text.append(chunk, file.read(chunk, sizeof chunk).gcount());
  }
  if (!file && !file.eof()) return MakeInvalidArgumentError("{}: {}", path, std::strerror(errno));
  v1::Spec spec;
  if (const absl::Status status = text::ParseMessage(text, spec); !status.ok()) {
    return MakeInvalidArgumentError("{}: {}", path, GetErrorMessage(status));
  }
  return spec;
}

absl::StatusOr<v1::GetEnvironmentResponse> FetchEnvironment(const Client& client,
                                                            const std::string& name) {
  v1::GetEnvironmentRequest request;
  request.set_environment(name);
  return client.Call(&v1::EnvironmentService::Stub::GetEnvironment, request);
}

v1::IdealRef ParseIdealRef(const std::string& text) {
  const std::size_t separator_index = text.rfind('@');
  std::int64_t version = 0;
  const bool is_pinned = separator_index != std::string::npos &&
                         absl::SimpleAtoi(text.substr(separator_index + 1), &version) &&
                         version > 0;
  v1::IdealRef ideal;
  ideal.set_name(is_pinned ? text.substr(0, separator_index) : text);
  ideal.set_version(is_pinned ? version : 0);
  return ideal;
}

std::string FormatIdealRef(const std::string& name, std::int64_t version) {
  return fmt::format("{}@{}", name, version);
}

void ClearProvenance(v1::Ideal& ideal) {
  ideal.clear_version();
  ideal.clear_created();
  ideal.clear_parents();
}

std::string JoinNames(const google::protobuf::RepeatedPtrField<std::string>& names) {
  return absl::StrJoin(names, ", ");
}

}  // namespace fpd::cli
