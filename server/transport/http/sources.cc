#include "server/transport/http/sources.h"

#include <fmt/format.h>

#include <vector>

#include "proto/text/names.h"
#include "proto/text/write.h"
#include "server/common/runtime/clock.h"
#include "server/service/spec/bounds.h"

namespace fpd::http {
namespace {

constexpr int64_t kMaxListedExclusions = 1000;

absl::StatusOr<std::string> FormatSourceJson(const storage::History& history,
                                             const storage::Source& source) {
  std::string latest_step_fields;
  if (source.is_session && source.step_count > 0) {
    FPD_ASSIGN_OR_RETURN(const storage::Block last,
                         history.ReadRows(source, source.next_step - 1, 1));
    if (last.size() > 0) {
      latest_step_fields =
          fmt::format(R"(,"stepped":{},"status":"{}")", last.write_times_ms[0] / 1e3,
                      GetStatusName(GetStepStatus(last.flags[0])));
    }
  }
  return fmt::format(R"({{"id":{},"name":{},"session":{},"created":{},"steps":{},"episodes":{},)"
                     R"("first_step":{},"next_step":{}{}}})",
                     source.id, text::FormatJsonString(source.name), source.is_session,
                     source.created, source.step_count, source.episode_count, source.first_step,
                     source.next_step, latest_step_fields);
}

}  // namespace

absl::StatusOr<std::string> ListSources(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const AuthorizedTarget target, call.AuthorizeTarget());
  const storage::History history(call.service_context.store, target.environment->id);
  FPD_ASSIGN_OR_RETURN(const auto page, history.ListSources(call.request.GetParameter("page_token"),
                                                            service::kPageSize));
  std::vector<std::string> sources;
  for (const storage::Source& source : page) {
    FPD_ASSIGN_OR_RETURN(sources.emplace_back(), FormatSourceJson(history, source));
  }
  return fmt::format(
      R"({{"now":{},"sources":[{}],"next_page_token":{}}})", runtime::GetUnixTime(),
      fmt::join(sources, ","),
      text::FormatJsonString(page.size() == service::kPageSize ? page.back().name : ""));
}

absl::StatusOr<std::string> GetSource(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const AuthorizedTarget target, call.AuthorizeTarget());
  const storage::History history(call.service_context.store, target.environment->id);
  FPD_ASSIGN_OR_RETURN(const storage::Source source, FindRequestedSource(history, call.request));
  FPD_ASSIGN_OR_RETURN(const std::string summary, FormatSourceJson(history, source));
  FPD_ASSIGN_OR_RETURN(const auto ranges,
                       history.ListExclusions(source.id, {source.first_step, source.next_step},
                                              kMaxListedExclusions));
  std::vector<std::string> excluded;
  excluded.reserve(ranges.size());
  for (const auto& [first, last] : ranges) excluded.push_back(fmt::format("[{},{}]", first, last));
  return fmt::format(R"({{"now":{},"source":{},"excluded":[{}]}})", runtime::GetUnixTime(), summary,
                     fmt::join(excluded, ","));
}

absl::StatusOr<storage::Source> FindRequestedSource(const storage::History& history,
                                                    const Request& request) {
  const std::string name = request.GetParameter("source");
  FPD_ASSIGN_OR_RETURN(std::optional<storage::Source> source, history.FindSource(name));
  if (!source) return MakeNotFoundError("there is no stored session or import '{:.128}'", name);
  return *std::move(source);
}

v1::Status GetStepStatus(int64_t flags) {
  const int64_t status = flags >> storage::kStatusShift;
  return status > 0 && status <= v1::Status_MAX ? static_cast<v1::Status>(status) : v1::STATUS_OK;
}

std::string GetStatusName(v1::Status status) {
  return text::GetShortName(*v1::Status_descriptor()->FindValueByNumber(status));
}

}  // namespace fpd::http
