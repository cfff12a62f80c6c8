// Reproduces both papers' experiments on a real server:  fpd-demo [REPORT.html]
#include <absl/strings/str_replace.h>
#include <absl/synchronization/mutex.h>

#include "client/cli/output.h"
#include "client/cli/private_server.h"
#include "client/demo/experiments.h"
#include "proto/support/status.h"

namespace fpd::demo {
namespace {

absl::Status RunDemo(const Client& client, const std::string& report_path) {
  cli::PrintLine("started fpd-server on " + client.server());
  report::Report report{.title = "Two papers on Fully Probabilistic Design, run again",
                        .text = "Every rule here came from a running fpd-server, over gRPC."};
  for (const auto run_experiment : {RunKarnyExperiment, RunHelicopterExperiment}) {
    FPD_RETURN_IF_ERROR(cli::FlushOutput());
    FPD_ASSIGN_OR_RETURN(const report::Section section, run_experiment(client));
    fmt::print("\n{}\n{}\n\n", section.title, absl::StrReplaceAll(section.text, {{". ", ".\n"}}));
    cli::Table table;
    for (const auto& row : section.table) table.AddRow(row);
    table.Print();
    report.sections.push_back(section);
  }
  if (report_path.empty()) return absl::OkStatus();
  FPD_RETURN_IF_ERROR(cli::WriteFile(report_path, report::RenderHtml(report)));
  cli::PrintLine("");
  cli::PrintLine("the charts are in " + report_path);
  return absl::OkStatus();
}

}  // namespace
}  // namespace fpd::demo

int main(int argc, char** argv) {
  const std::string report_path = argc > 1 ? argv[1] : "";
  if (argc > 2 || report_path.starts_with('-')) {
    std::fputs("Usage: fpd-demo [REPORT.html]\n", stderr);
    return 2;
  }
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const absl::Status status = fpd::cli::RunWithPrivateServer(
      [&](const fpd::Client& client) { return fpd::demo::RunDemo(client, report_path); });
  if (!status.ok()) fpd::cli::PrintDiagnostic(fpd::GetErrorMessage(status));
  return status.ok() ? 0 : 1;
}
