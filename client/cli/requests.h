// Helpers that several commands use to build and send requests.
#pragma once

#include <string>

#include "fpd/client.h"
#include "proto/support/status.h"

namespace fpd::cli {

// Parses a spec file locally, so that syntax errors are reported without a server. The path "-" is
// standard input.
absl::StatusOr<v1::Spec> LoadSpec(const std::string& path);

absl::StatusOr<v1::GetEnvironmentResponse> FetchEnvironment(const Client& client,
                                                            const std::string& name);

// Parses NAME, which means the latest version, or NAME@VERSION.
v1::IdealRef ParseIdealRef(const std::string& text);
std::string FormatIdealRef(const std::string& name, std::int64_t version);
// Clears the version, creation time and parents, which are meaningless in another environment.
void ClearProvenance(v1::Ideal& ideal);

std::string JoinNames(const google::protobuf::RepeatedPtrField<std::string>& names);

// Returns all pages of a paginated listing, merged into one response.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> FetchAllPages(const Client& client, Method<Stub, Request, Response> method,
                                       Request request) {
  Response merged;
  do {
    FPD_ASSIGN_OR_RETURN(const Response page, client.Call(method, request));
    request.set_page_token(page.next_page_token());
    merged.MergeFrom(page);
  } while (!request.page_token().empty());
  merged.clear_next_page_token();
  return merged;
}

}  // namespace fpd::cli
