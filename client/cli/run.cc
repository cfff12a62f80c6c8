// fpd run: steps a session with JSON lines from standard input.
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/requests.h"
#include "client/cpp/action_limits.h"
#include "fpd/session.h"
#include "proto/text/read.h"

namespace fpd::cli {
namespace {

constexpr std::size_t kMaxLineBytes = 256 << 10;  // The parsed step is at most four times as large.
constexpr std::size_t kMaxLinesPerMessage = 256;

struct RunOptions {
  std::string spec;
  std::string session;
  std::optional<double> deadline;
  double coast = OutagePolicy().coast.count();
  bool wait = false;
};

// Reads standard input with read(2), because stdio cannot return only what has already arrived.
class LineReader {
 public:
  // Blocks for one line, and returns up to `max_line_count` that are available, skipping blank
  // lines. An empty result means end of input. The views are valid until the next call. An overlong
  // line is truncated, but remains longer than kMaxLineBytes.
  absl::StatusOr<std::vector<std::string_view>> ReadLines(std::size_t max_line_count) {
    std::vector<std::string_view> lines;
    while (lines.size() < max_line_count) {
      const std::size_t end = buffer_.find('\n', read_offset_);
      if (end == std::string::npos) {
        if (!lines.empty() || is_at_end_) break;
        FPD_RETURN_IF_ERROR(FillBuffer());
        continue;
      }
      const std::string_view line =
          std::string_view(buffer_).substr(read_offset_, end - read_offset_);
      read_offset_ = end + 1;
      if (line.find_first_not_of(" \t\r") != std::string::npos) lines.push_back(line);
    }
    return lines;
  }

 private:
  absl::Status FillBuffer() {
    buffer_.erase(0, std::exchange(read_offset_, 0));
    if (buffer_.size() > kMaxLineBytes) buffer_.resize(kMaxLineBytes + 1);
    char chunk[1 << 16];
    const ssize_t size = read(STDIN_FILENO, chunk, sizeof chunk);
    if (size < 0) return MakeUnavailableError("standard input: {}", std::strerror(errno));
    is_at_end_ = size == 0;
    buffer_ += is_at_end_ ? "\n" : std::string_view(chunk, size);
    return absl::OkStatus();
  }

  std::string buffer_;
  std::size_t read_offset_ = 0;
  bool is_at_end_ = false;
};

// Makes SIGINT and SIGTERM end the input, so that buffered steps still reach the server. A second
// signal, or the end of the grace period, terminates the process.
void EndInputOnSignals() {
  constexpr unsigned kGraceSeconds = 3;
  static const pthread_t reader_thread = pthread_self();
  static volatile std::sig_atomic_t received_signal = 0;
  const auto handler = [](int signal_number) {
    // gRPC's threads also receive signals, so they are forwarded to the reader thread. There, an
    // interrupted read restarts on /dev/null.
    if (pthread_equal(pthread_self(), reader_thread) == 0) {
      pthread_kill(reader_thread, signal_number);
    } else if (received_signal != 0) {
      _exit(128 + (signal_number == SIGALRM ? received_signal : signal_number));
    } else {
      received_signal = signal_number;
      dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
      alarm(kGraceSeconds);
    }
  };
  for (const int signal_number : {SIGINT, SIGTERM, SIGALRM}) std::signal(signal_number, handler);
}

// Returns the response to a line after this client has lost the session.
v1::Decision MakeLostSessionDecision(const absl::Status& cause, const Session& session,
                                     const v1::Decision& last_decision) {
  const v1::Environment& environment = session.environment();
  const auto& requested_action =
      environment.safe_action().empty() ? last_decision.action() : environment.safe_action();
  v1::Decision decision;
  decision.set_step(last_decision.step() + 1);
  if (!requested_action.empty()) {
    const std::vector<double> previous_action(last_decision.action().begin(),
                                              last_decision.action().end());
    const auto action = ProjectAction({requested_action.begin(), requested_action.end()},
                                      previous_action, environment);
    decision.mutable_action()->Add(action.begin(), action.end());
  }
  *decision.mutable_mean() = decision.action();
  decision.set_status(v1::STATUS_REFUSED);
  decision.set_error(GetErrorMessage(cause));
  decision.set_error_code(cause.raw_code());
  return decision;
}

// A malformed line is sent as a step without measurements. The refusal carries a safe action, and
// tells the server that the plant has advanced unobserved.
absl::Status ProcessLines(Session& session, const std::vector<std::string_view>& lines,
                          v1::Decision& last_decision) {
  std::vector<v1::Step> steps(lines.size());
  std::vector<absl::Status> parse_statuses(lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    parse_statuses[i] =
        lines[i].size() > kMaxLineBytes
            ? MakeInvalidArgumentError("the line is over {} KiB", kMaxLineBytes >> 10)
            : text::ParseStep(lines[i], steps[i]);
    if (!parse_statuses[i].ok()) steps[i].Clear();
  }
  auto result = session.StepMany(std::move(steps));
  if (!result.ok()) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      PrintJson(last_decision = MakeLostSessionDecision(result.status(), session, last_decision));
    }
    FlushOutput().IgnoreError();
    return result.status();
  }
  std::vector<v1::Decision>& decisions = *result;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (!parse_statuses[i].ok()) {
      decisions[i].set_status(v1::STATUS_REFUSED);
      decisions[i].set_error(GetErrorMessage(parse_statuses[i]));
      decisions[i].set_error_code(parse_statuses[i].raw_code());
    }
    PrintJson(decisions[i]);
  }
  last_decision = std::move(decisions.back());
  return FlushOutput();
}

absl::Status ProcessInput(Session& session, std::size_t lines_per_message) {
  v1::Decision last_decision;
  last_decision.set_step(session.info().next_step() - 1);
  for (LineReader line_reader;;) {
    FPD_ASSIGN_OR_RETURN(const auto lines, line_reader.ReadLines(lines_per_message));
    if (lines.empty()) return absl::OkStatus();
    FPD_RETURN_IF_ERROR(ProcessLines(session, lines, last_decision));
  }
}

// The error is printed once, because a wrong address or a missing FPD_CA is indistinguishable from
// a server that has not started yet.
void WaitForServer(const Client& client, const std::string& environment) {
  for (bool has_reported = false;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    const absl::Status status = FetchEnvironment(client, environment).status();
    if (!IsBreak(status)) return;
    if (!std::exchange(has_reported, true)) PrintDiagnostic("waiting: " + GetErrorMessage(status));
  }
}

absl::Status RunSession(const CommandContext& context, const RunOptions& options) {
  if (options.spec == "-") {
    return MakeInvalidArgumentError("SPEC: must be a file, since the steps use standard input");
  }
  if (!(options.deadline.value_or(1) > 0)) {
    return MakeInvalidArgumentError("--deadline: must be positive, not {}", *options.deadline);
  }
  if (!(options.coast >= 0)) {
    return MakeInvalidArgumentError("--coast: must not be negative, but is {}", options.coast);
  }
  OutagePolicy policy{.coast = Duration(options.coast)};
  if (options.deadline) policy.deadline = Duration(*options.deadline);
  FPD_ASSIGN_OR_RETURN(const v1::Spec spec, LoadSpec(options.spec));
  if (options.wait) WaitForServer(context.client, spec.environment().name());
  FPD_ASSIGN_OR_RETURN(Session session,
                       Session::Open(context.client, spec, options.session, policy));
  const v1::Session& info = session.info();
  PrintDiagnostic(
      fmt::format("session {}: {}, seed {}, from step {}", info.name(),
                  FormatEnumName(v1::Strategy_Name(info.options().strategy()), "STRATEGY_"),
                  info.options().seed(), info.next_step()));
  for (const std::string& notice : session.notices()) PrintDiagnostic(notice);

  EndInputOnSignals();
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is reported as a write error.
  // A deadline applies to one step, so with a deadline each line is sent separately.
  absl::Status status = ProcessInput(session, options.deadline ? 1 : kMaxLinesPerMessage);
  const absl::Status flush_status = session.Flush();
  status.Update(flush_status);
  if (options.session.empty() && flush_status.ok()) {
    const absl::Status close_status = session.Close();
    if (status.ok() && !close_status.ok()) {
      PrintDiagnostic("the session stays open: " + GetErrorMessage(close_status));
    }
  }
  return status;
}

}  // namespace

void AddRunCommand(Command root) {
  auto options = std::make_shared<RunOptions>();
  root.AddSubcommand("run",
                     "Step a session: read one JSON line per observation, write one per decision",
                     R"(echo '{"state": [0.75, 0, -0.5, 1]}' | fpd run helicopter.yaml)"
                     "\nfpd run oven.yaml --session line-2 --deadline 0.2 <measurements >actions")
      .AddArgument("SPEC", &options->spec, "A YAML or JSON file")
      .AddOption("--session NAME", &options->session,
                 "Resume or create this session, and leave it open at the end")
      .AddOption("--deadline SECONDS", &options->deadline,
                 "Decide locally when a response takes longer. Default: no timeout")
      .AddOption(
          "--coast SECONDS", &options->coast,
          fmt::format(
              "Duration of local control with the last rule, before the safe action. Default: {}",
              options->coast))
      .AddOption("--wait", &options->wait, "Wait until the server is reachable at startup")
      .SetAction(
          [options](const CommandContext& context) { return RunSession(context, *options); });
}

}  // namespace fpd::cli
