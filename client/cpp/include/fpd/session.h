// Closed-loop control of a plant:
//
//   auto client = fpd::Client::Connect();
//   auto spec = client->ReadSpecFile("helicopter.yaml");
//   auto session = fpd::Session::Open(*client, *spec);
//   auto decision = session->Step(state);
//
// The library numbers, timestamps and retransmits steps, so that each is stored exactly once across
// connection and server failures. All work is done on the caller's thread, inside these calls.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fpd/client.h"

namespace fpd::inline client_api {

using Duration = std::chrono::duration<double>;

// The behavior of a step while the server is unreachable.
struct OutagePolicy {
  // The timeout of one step; without it, a step blocks until the server responds. On timeout the
  // client computes a decision with STATUS_LOCAL, and reports the step after reconnecting.
  std::optional<Duration> deadline;
  // The duration of local control, from the first local decision. During it the client applies the
  // last rule's mean, within the limits, and holds the action while a measurement is missing or out
  // of range. Afterwards it applies `safe_action`, or holds the action if none is declared.
  Duration coast = std::chrono::seconds(10);
};

// Sessions of one environment that share a stream, so that one round trip steps them all. Not
// thread-safe. Destroying it leaves the sessions open, so that they can be resumed.
class Batch {
 public:
  explicit Batch(Client client, OutagePolicy policy = {});
  Batch(Batch&&) noexcept;
  Batch& operator=(Batch&&) noexcept;
  ~Batch();

  // Applies the spec, then creates a session or takes over the one called `name`. Fails with
  // ALREADY_EXISTS if this batch holds that session.
  absl::StatusOr<v1::Session> Open(const v1::Spec& spec, const std::string& name = "");

  // Returns a decision for each step, in order. The caller sets a step's `session`; its `step`,
  // `lease` and `sent` are filled in. Every step consumes a number, so a refused one leaves a gap
  // and ends the episode. A refusal is a decision with an `error`; the returned status is an error
  // only if the whole call fails.
  absl::StatusOr<std::vector<v1::Decision>> Step(std::vector<v1::Step> steps);

  // Waits until every step so far, including deferred and local ones, is durable on the server.
  // Fails with DATA_LOSS, once, if some of them will never be stored.
  absl::Status Flush(Duration timeout = std::chrono::seconds(30));
  // Flushes, then closes the sessions permanently.
  absl::Status Close();

  // The revision whose limits the latest decision satisfies.
  const v1::Environment& environment() const;
  // Messages for the user about what the latest Open changed or left unchanged.
  const std::vector<std::string>& notices() const;

 private:
  class StepSender;
  std::unique_ptr<StepSender> sender_;
};

// One plant's control loop: a batch with a single session.
class Session {
 public:
  static absl::StatusOr<Session> Open(const Client& client, const v1::Spec& spec,
                                      const std::string& name = "", OutagePolicy policy = {});

  // A decision always has an action to apply, even if its `error` reports that the step was
  // refused. An error status means that this client no longer holds the session: ABORTED if another
  // client has taken it over.
  absl::StatusOr<v1::Decision> Step(v1::Step step);
  // NaN denotes a missing measurement.
  absl::StatusOr<v1::Decision> Step(std::span<const double> state);
  // Sends several observations in one round trip and one commit.
  absl::StatusOr<std::vector<v1::Decision>> StepMany(std::vector<v1::Step> steps);

  absl::Status Flush(Duration timeout = std::chrono::seconds(30)) { return batch_.Flush(timeout); }
  absl::Status Close() { return batch_.Close(); }

  // The session at the time of Open: its name, its options with defaults filled in, and
  // `next_step`.
  const v1::Session& info() const { return info_; }
  const v1::Environment& environment() const { return batch_.environment(); }
  const std::vector<std::string>& notices() const { return batch_.notices(); }

 private:
  Session(Batch batch, v1::Session info) : batch_(std::move(batch)), info_(std::move(info)) {}

  Batch batch_;
  v1::Session info_;
};

}  // namespace fpd::inline client_api
