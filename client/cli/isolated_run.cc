#include "client/cli/isolated_run.h"

#include <algorithm>

#include "client/cli/output.h"
#include "client/cli/requests.h"

namespace fpd::cli {
namespace {

absl::Status CopySource(const Client& source_client, const Client& target_client,
                        const std::string& environment, const std::string& source) {
  v1::ExportRequest export_request;
  export_request.set_environment(environment);
  export_request.mutable_selection()->add_sources(source);
  const auto export_context = source_client.CreateContext(environment);
  const auto import_context = target_client.CreateContext(environment);
  v1::ImportResponse import_response;
  const auto reader = source_client.CreateStub<v1::HistoryService::Stub>().Export(
      export_context.get(), export_request);
  const auto writer = target_client.CreateStub<v1::HistoryService::Stub>().Import(
      import_context.get(), &import_response);

  v1::ImportRequest import_request;
  import_request.set_environment(environment);
  import_request.set_name(source);
  for (v1::ExportResponse export_response; reader->Read(&export_response); import_request.Clear()) {
    import_request.mutable_rows()->Swap(export_response.mutable_rows());
    import_request.mutable_rows()->clear_times();  // The episodes already mark the gaps.
    writer->Write(import_request);
  }
  FPD_RETURN_IF_ERROR(source_client.ConvertStatus(reader->Finish()));
  import_request.set_last(true);
  writer->WriteLast(import_request, {});
  const absl::Status status = target_client.ConvertStatus(writer->Finish());
  // Exported rows are rejected only if they contain no transition, so no training data is lost.
  return absl::IsInvalidArgument(status) ? absl::OkStatus() : status;
}

absl::Status CopyHistory(const Client& source_client, const Client& target_client,
                         const std::string& environment) {
  v1::ListSourcesRequest request;
  request.set_environment(environment);
  FPD_ASSIGN_OR_RETURN(
      const auto listing,
      FetchAllPages(source_client, &v1::HistoryService::Stub::ListSources, request));
  ProgressIndicator progress("copying the history");
  for (int copied_count = 0; const v1::Source& source : listing.sources()) {
    FPD_RETURN_IF_ERROR(CopySource(source_client, target_client, environment, source.name()));
    progress.Update(++copied_count, listing.sources_size());
  }
  return absl::OkStatus();
}

absl::Status CopyReferences(const Client& source_client, const Client& target_client,
                            const v1::Spec& spec) {
  const std::string& name = spec.environment().name();
  const auto stored = FetchEnvironment(source_client, name);
  if (absl::IsNotFound(stored.status())) return absl::OkStatus();
  FPD_RETURN_IF_ERROR(stored.status());
  v1::ApplyRequest apply_request;
  *apply_request.mutable_spec()->mutable_environment() = stored->environment();
  apply_request.mutable_spec()->mutable_environment()->clear_revision();
  if (spec.has_ideal() && !spec.ideal().has_state() && !spec.ideal().has_action()) {
    v1::GetIdealRequest request;
    request.set_environment(name);
    request.mutable_ideal()->set_name(spec.ideal().name());
    request.mutable_ideal()->set_version(spec.ideal().version());
    FPD_ASSIGN_OR_RETURN(const auto found,
                         source_client.Call(&v1::IdealService::Stub::GetIdeal, request));
    ClearProvenance(*apply_request.mutable_spec()->mutable_ideal() = found.ideal());
  }
  FPD_RETURN_IF_ERROR(
      target_client.Call(&v1::EnvironmentService::Stub::Apply, apply_request).status());
  return CopyHistory(source_client, target_client, name);
}

absl::StatusOr<bool> HasOpenSessions(const Client& client, const std::string& environment) {
  v1::ListSessionsRequest request;
  request.set_environment(environment);
  const auto listing = FetchAllPages(client, &v1::SessionService::Stub::ListSessions, request);
  if (absl::IsNotFound(listing.status())) return false;
  FPD_RETURN_IF_ERROR(listing.status());
  return !std::ranges::all_of(listing->sessions(), &v1::Session::closed);
}

}  // namespace

absl::Status RunIsolated(const CommandContext& context, const v1::Spec& spec, bool adds_history,
                         const std::function<absl::Status(const Client&, const v1::Spec&)>& task) {
  return RunWithAvailableServer(context, [&](const Client& client) -> absl::Status {
    FPD_ASSIGN_OR_RETURN(const bool has_open_sessions,
                         HasOpenSessions(client, spec.environment().name()));
    if (!has_open_sessions && !adds_history) return task(client, spec);
    return RunWithPrivateServer([&](const Client& private_client) {
      FPD_RETURN_IF_ERROR(CopyReferences(client, private_client, spec));
      v1::Spec private_spec = spec;
      // The private server has only one version.
      if (spec.has_ideal()) private_spec.mutable_ideal()->clear_version();
      return task(private_client, private_spec);
    });
  });
}

}  // namespace fpd::cli
