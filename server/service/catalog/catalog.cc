#include "server/service/catalog/catalog.h"

#include <google/protobuf/util/message_differencer.h>

#include "proto/support/status.h"
#include "server/common/runtime/clock.h"

namespace fpd::service {
namespace {

using google::protobuf::util::MessageDifferencer;

bool HasOnlyName(const v1::Environment& environment) {
  v1::Environment name_only;
  name_only.set_name(environment.name());
  return MessageDifferencer::Equals(environment, name_only);
}

bool HasSameContent(const v1::Ideal& requested, const v1::Ideal& stored) {
  return MessageDifferencer::Equals(requested.state(), stored.state()) &&
         MessageDifferencer::Equals(requested.action(), stored.action()) &&
         (requested.description().empty() || requested.description() == stored.description());
}

std::string GetIdealName(const v1::Ideal& ideal) {
  return ideal.name().empty() ? "default" : ideal.name();
}

}  // namespace

absl::Status Catalog::LoadEnvironments() {
  const std::scoped_lock lock(write_mutex_);
  FPD_ASSIGN_OR_RETURN(const auto stored_environments, store_.ListEnvironments());
  for (const storage::StoredEnvironment& stored : stored_environments) {
    if (entries_.contains(stored.environment.name())) continue;
    FPD_ASSIGN_OR_RETURN(ValidatedEnvironment environment, ValidateEnvironment(stored.environment));
    environment.id = stored.id;
    InstallEnvironment(std::move(environment));
  }
  return absl::OkStatus();
}

absl::StatusOr<EnvironmentPtr> Catalog::FindEnvironment(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) return MakeNotFoundError("there is no environment '{:.128}'", name);
  return entry->second.environment;
}

std::vector<EnvironmentPtr> Catalog::ListEnvironments(const std::string& after_name) const {
  const std::scoped_lock lock(mutex_);
  std::vector<EnvironmentPtr> environments;
  for (auto entry = entries_.upper_bound(after_name); entry != entries_.end(); ++entry) {
    environments.push_back(entry->second.environment);
  }
  return environments;
}

absl::StatusOr<IdealPtr> Catalog::FindIdeal(const ValidatedEnvironment& environment,
                                            const std::string& name, int64_t version) {
  if (version == 0) {
    const std::scoped_lock lock(mutex_);
    const auto entry = entries_.find(environment.message.name());
    if (entry != entries_.end() && entry->second.latest_ideals.contains(name)) {
      return entry->second.latest_ideals.at(name);
    }
  }
  const std::scoped_lock lock(write_mutex_);
  return LoadIdeal(environment, name, version);
}

absl::StatusOr<v1::Ideal> Catalog::ReadStoredIdeal(const ValidatedEnvironment& environment,
                                                   const std::string& name, int64_t version) const {
  FPD_ASSIGN_OR_RETURN(const auto stored, store_.FindIdeal(environment.id, name, version));
  if (!stored) {
    return MakeNotFoundError("environment '{}' has no ideal '{:.128}'{}",
                             environment.message.name(), name,
                             version == 0 ? "" : fmt::format(" of version {}", version));
  }
  return *stored;
}

absl::StatusOr<Catalog::ApplyResult> Catalog::DryRunApply(const v1::Spec& spec,
                                                          const auth::Caller& caller) {
  const std::scoped_lock lock(write_mutex_);
  return PlanApply(spec, caller);
}

absl::StatusOr<Catalog::ApplyResult> Catalog::ApplySpec(const v1::Spec& spec,
                                                        const auth::Caller& caller) {
  const std::scoped_lock lock(write_mutex_);
  FPD_ASSIGN_OR_RETURN(ApplyResult result, PlanApply(spec, caller));
  const v1::Ideal* const new_ideal = result.ideal_changed ? &result.ideal->message : nullptr;
  if (result.environment_changed) {
    ValidatedEnvironment revision = *result.environment;
    FPD_ASSIGN_OR_RETURN(revision.id, store_.PutEnvironment(revision.message, new_ideal));
    result.environment = InstallEnvironment(std::move(revision));
  } else if (new_ideal != nullptr) {
    FPD_RETURN_IF_ERROR(store_.AddIdeal(result.environment->id, *new_ideal));
  }
  if (new_ideal != nullptr) result.ideal = InstallIdeal(*result.environment, *result.ideal);
  return result;
}

absl::StatusOr<v1::Ideal> Catalog::PublishIdeal(const std::string& environment_name,
                                                const v1::Ideal& ideal,
                                                std::optional<int64_t> expected_version,
                                                const auth::Caller& caller) {
  const std::scoped_lock lock(write_mutex_);
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment, FindEnvironment(environment_name));
  FPD_ASSIGN_OR_RETURN(auto new_ideal,
                       PrepareVersion(*environment, ideal, expected_version, caller));
  if (!new_ideal) return ReadStoredIdeal(*environment, GetIdealName(ideal), 0);
  FPD_RETURN_IF_ERROR(store_.AddIdeal(environment->id, new_ideal->message));
  return InstallIdeal(*environment, *std::move(new_ideal))->message;
}

absl::Status Catalog::DeleteIdeal(const std::string& environment_name, const std::string& name) {
  const std::scoped_lock write_lock(write_mutex_);
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment, FindEnvironment(environment_name));
  FPD_RETURN_IF_ERROR(store_.DeleteIdeal(environment->id, name));
  const std::scoped_lock lock(mutex_);
  if (const auto deleted = entries_.at(environment_name).latest_ideals.extract(name)) {
    deleted.mapped()->is_stale = true;
  }
  ideal_changed_.notify_all();
  return absl::OkStatus();
}

absl::Status Catalog::DeleteEnvironment(const std::string& name, bool force) {
  const std::scoped_lock write_lock(write_mutex_);
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr environment, FindEnvironment(name));
  FPD_ASSIGN_OR_RETURN(const bool has_sources, store_.HasSources(environment->id));
  if (has_sources && !force) {
    return MakeFailedPreconditionError(
        "environment '{}' has history or sessions; use force to delete them too", name);
  }
  FPD_RETURN_IF_ERROR(store_.DeleteEnvironment(environment->id));
  const std::scoped_lock lock(mutex_);
  environment->is_stale = true;
  for (const auto& [ideal_name, ideal] : entries_.at(name).latest_ideals) ideal->is_stale = true;
  entries_.erase(name);
  ideal_changed_.notify_all();
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<void>> Catalog::PinSignals(const ValidatedEnvironment& environment) {
  const std::scoped_lock lock(write_mutex_);
  const std::string& name = environment.message.name();
  FPD_ASSIGN_OR_RETURN(const EnvironmentPtr current, FindEnvironment(name));
  if (current->id != environment.id ||
      FindChangedSignalField(environment.message, current->message)) {
    return MakeAbortedError("the signals of environment '{}' changed during this call", name);
  }
  return entries_.at(name).signal_pin;
}

void Catalog::WaitUntilStale(const IdealPtr& ideal, std::chrono::milliseconds timeout) const {
  std::unique_lock lock(mutex_);
  ideal_changed_.wait_for(lock, timeout, [&] { return ideal->is_stale.load(); });
}

absl::StatusOr<Catalog::ApplyResult> Catalog::PlanApply(const v1::Spec& spec,
                                                        const auth::Caller& caller) {
  if (spec.environment().name().empty()) {
    return MakeInvalidArgumentError("environment.name: is missing");
  }
  const absl::StatusOr<EnvironmentPtr> current = FindEnvironment(spec.environment().name());
  ApplyResult plan{.environment = current.value_or(nullptr)};
  if (HasOnlyName(spec.environment())) {
    FPD_RETURN_IF_ERROR(current.status());
  } else {
    FPD_ASSIGN_OR_RETURN(auto revision,
                         PrepareRevision(spec.environment(), plan.environment, caller));
    plan.environment_changed = revision.has_value();
    if (revision) {
      plan.environment = std::make_shared<Snapshot<ValidatedEnvironment>>(*std::move(revision));
    }
  }

  const std::string ideal_name = GetIdealName(spec.ideal());
  if (HasIdealDistributions(spec.ideal())) {
    FPD_ASSIGN_OR_RETURN(auto new_ideal,
                         PrepareVersion(*plan.environment, spec.ideal(), std::nullopt, caller));
    plan.ideal_changed = new_ideal.has_value();
    if (new_ideal) {
      plan.ideal = std::make_shared<Snapshot<ValidatedIdeal>>(*std::move(new_ideal));
    } else if (plan.environment_changed) {
      // The shared snapshot may be for the old signals, so load a private one. It is marked stale,
      // so that a session which tracks the latest version looks up the shared one later.
      FPD_ASSIGN_OR_RETURN(const v1::Ideal latest,
                           ReadStoredIdeal(*plan.environment, ideal_name, 0));
      FPD_ASSIGN_OR_RETURN(plan.ideal, LoadIdeal(*plan.environment, ideal_name, latest.version()));
      plan.ideal->is_stale = true;
    }
  }
  if (spec.has_ideal() && !plan.ideal) {
    const int64_t version = HasIdealDistributions(spec.ideal()) ? 0 : spec.ideal().version();
    FPD_ASSIGN_OR_RETURN(plan.ideal, LoadIdeal(*plan.environment, ideal_name, version));
  }
  return plan;
}

absl::StatusOr<std::optional<ValidatedEnvironment>> Catalog::PrepareRevision(
    const v1::Environment& requested, const EnvironmentPtr& current, const auth::Caller& caller) {
  FPD_ASSIGN_OR_RETURN(ValidatedEnvironment environment, ValidateEnvironment(requested));
  const int64_t current_revision = current ? current->message.revision() : 0;
  environment.message.set_revision(current_revision);
  if (current && MessageDifferencer::Equals(environment.message, current->message)) {
    return std::nullopt;
  }
  environment.message.set_revision(current_revision + 1);
  if (!current) return environment;

  FPD_RETURN_IF_ERROR(caller.AuthorizeEnvironmentChange(requested.name()));
  environment.id = current->id;
  if (const auto field = FindChangedSignalField(requested, current->message)) {
    const bool is_pinned = entries_.at(requested.name()).signal_pin.use_count() > 1;
    FPD_ASSIGN_OR_RETURN(const bool has_sources, store_.HasSources(environment.id));
    if (is_pinned || has_sources) {
      return MakeFailedPreconditionError(
          "environment.{}: cannot change, since '{}' has history or sessions", *field,
          requested.name());
    }
  }
  return environment;
}

absl::StatusOr<std::optional<ValidatedIdeal>> Catalog::PrepareVersion(
    const ValidatedEnvironment& environment, const v1::Ideal& requested,
    std::optional<int64_t> expected_version, const auth::Caller& caller) {
  const std::string name = GetIdealName(requested);
  v1::Ideal named_ideal = requested;
  named_ideal.set_name(name);
  FPD_ASSIGN_OR_RETURN(ValidatedIdeal ideal, ValidateIdeal(named_ideal, environment));
  FPD_ASSIGN_OR_RETURN(const auto latest, store_.FindIdeal(environment.id, name, 0));
  const int64_t latest_version = latest ? latest->version() : 0;
  if (expected_version && *expected_version != latest_version) {
    return MakeAbortedError("the latest version of ideal '{}' is {}, not {}", name, latest_version,
                            *expected_version);
  }
  if (latest && HasSameContent(ideal.message, *latest)) return std::nullopt;

  ideal.message.set_version(latest_version + 1);
  ideal.message.set_created(runtime::GetUnixTime());
  if (requested.author().empty()) ideal.message.set_author(caller.name);
  if (latest && requested.parents().empty()) {
    v1::IdealRef* parent = ideal.message.add_parents();
    parent->set_name(name);
    parent->set_version(latest_version);
  }
  return ideal;
}

absl::StatusOr<IdealPtr> Catalog::LoadIdeal(const ValidatedEnvironment& environment,
                                            const std::string& name, int64_t version) {
  FPD_ASSIGN_OR_RETURN(const v1::Ideal stored, ReadStoredIdeal(environment, name, version));
  // An ideal that predates a change of signals is matched by signal name, which can fail.
  FPD_ASSIGN_OR_RETURN(ValidatedIdeal ideal, ValidateIdeal(stored, environment));
  if (version != 0) return std::make_shared<Snapshot<ValidatedIdeal>>(std::move(ideal));
  const auto entry = entries_.find(environment.message.name());
  if (entry == entries_.end() ||
      FindChangedSignalField(entry->second.environment->message, environment.message)) {
    return MakeInvalidArgumentError(
        "ideal: must be given in full when the environment's signals change");
  }
  const auto cached = entry->second.latest_ideals.find(name);
  if (cached != entry->second.latest_ideals.end()) return cached->second;
  return InstallIdeal(environment, std::move(ideal));
}

EnvironmentPtr Catalog::InstallEnvironment(ValidatedEnvironment environment) {
  const auto snapshot = std::make_shared<Snapshot<ValidatedEnvironment>>(std::move(environment));
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[snapshot->message.name()];
  if (entry.environment) {
    entry.environment->is_stale = true;
    if (FindChangedSignalField(entry.environment->message, snapshot->message)) {
      for (const auto& [name, ideal] : entry.latest_ideals) ideal->is_stale = true;
      entry.latest_ideals.clear();
    }
  }
  return entry.environment = snapshot;
}

IdealPtr Catalog::InstallIdeal(const ValidatedEnvironment& environment, ValidatedIdeal ideal) {
  const auto snapshot = std::make_shared<Snapshot<ValidatedIdeal>>(std::move(ideal));
  const std::scoped_lock lock(mutex_);
  IdealPtr& latest =
      entries_.at(environment.message.name()).latest_ideals[snapshot->message.name()];
  if (latest) latest->is_stale = true;
  ideal_changed_.notify_all();
  return latest = snapshot;
}

}  // namespace fpd::service
