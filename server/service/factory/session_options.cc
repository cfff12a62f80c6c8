#include "server/service/factory/session_options.h"

#include <absl/strings/ascii.h>
#include <google/protobuf/util/message_differencer.h>

#include <cmath>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/support/status.h"
#include "server/control/model/state_layout.h"
#include "server/service/factory/controller_factory.h"
#include "server/service/spec/bounds.h"

namespace fpd::service {
namespace {

constexpr int kDefaultReplayHorizon = 10;

absl::Status CheckOptionValues(const v1::SessionOptions& options) {
  const auto make_enum_error = [](std::string_view field, int value) {
    return MakeInvalidArgumentError("session.{}: is unknown (enum value {})", field, value);
  };
  if (!v1::Strategy_IsValid(options.strategy())) {
    return make_enum_error("strategy", options.strategy());
  }
  if (!v1::Action_IsValid(options.action())) return make_enum_error("action", options.action());
  if (!v1::Durability_IsValid(options.durability())) {
    return make_enum_error("durability", options.durability());
  }
  if (options.has_horizon() && (options.horizon() < 1 || options.horizon() > kMaxHorizon)) {
    return MakeInvalidArgumentError("session.horizon: must be from 1 to {}, not {}", kMaxHorizon,
                                    options.horizon());
  }
  if (options.has_lags() && (options.lags() < 1 || options.lags() > control::kMaxLagCount)) {
    return MakeInvalidArgumentError("session.lags: must be auto or from 1 to {}, not {}",
                                    control::kMaxLagCount, options.lags());
  }
  if (const double factor = options.forgetting();
      options.has_forgetting() && (std::isnan(factor) || factor <= 0 || factor > 1)) {
    return MakeInvalidArgumentError("session.forgetting: must be above 0 and at most 1, not {}",
                                    factor);
  }
  if (options.sources_size() > kMaxSources) {
    return MakeInvalidArgumentError("session.sources: has {} names, beyond the limit of {}",
                                    options.sources_size(), kMaxSources);
  }
  if (options.own_history() && !options.sources().empty()) {
    return MakeInvalidArgumentError("session.own_history: cannot be combined with session.sources");
  }
  return absl::OkStatus();
}

absl::Status CheckStrategySupport(const v1::SessionOptions& options,
                                  const ValidatedEnvironment& environment) {
  const StrategyCapabilities capabilities = GetStrategyCapabilities(options.strategy());
  const std::string strategy_name = absl::AsciiStrToLower(
      v1::Strategy_Name(options.strategy()).substr(std::string_view("STRATEGY_").size()));
  if (capabilities.requires_model && !environment.model) {
    return MakeFailedPreconditionError("session.strategy: {} needs environment.model",
                                       strategy_name);
  }
  for (const auto& [field, is_unsupported] :
       {std::pair("session.lags", !capabilities.uses_history && options.lags() > 1),
        {"session.sources", !capabilities.uses_history && !options.sources().empty()},
        {"session.forgetting", !capabilities.supports_forgetting && options.has_forgetting()},
        {"session.offset_free", !capabilities.supports_offset_free && options.offset_free()},
        {"environment.action_choices",
         !capabilities.supports_action_choices && environment.limits.choices.rows() > 0}}) {
    if (is_unsupported) {
      return MakeInvalidArgumentError("{}: is not supported by the {} strategy", field,
                                      strategy_name);
    }
  }

  const control::SignalDimensions& signals = environment.signals;
  const control::Index regressor_count =
      options.lags() * (signals.output_count + signals.action_count + signals.disturbance_count);
  if (options.lags() > 1 && regressor_count > kMaxStates) {
    return MakeInvalidArgumentError(
        "session.lags: makes a state of {} numbers, beyond the limit of {}", regressor_count,
        kMaxStates);
  }
  return absl::OkStatus();
}

v1::Strategy SelectDefaultStrategy(const ValidatedEnvironment& environment) {
  if (environment.limits.choices.rows() > 0) return v1::STRATEGY_LAZY;
  return environment.model ? v1::STRATEGY_EXACT : v1::STRATEGY_ADAPTIVE;
}

}  // namespace

absl::StatusOr<v1::SessionOptions> ResolveOptions(const v1::SessionOptions& requested,
                                                  const ValidatedEnvironment& environment) {
  FPD_RETURN_IF_ERROR(CheckOptionValues(requested));
  v1::SessionOptions options = requested;
  if (options.strategy() == v1::STRATEGY_UNSPECIFIED) {
    options.set_strategy(SelectDefaultStrategy(environment));
  }
  if (options.action() == v1::ACTION_UNSPECIFIED) options.set_action(v1::ACTION_SAMPLE);
  if (options.durability() == v1::DURABILITY_UNSPECIFIED) {
    options.set_durability(v1::DURABILITY_SYNCED);
  }
  if (!options.has_seed()) options.set_seed(std::random_device()());
  if (options.strategy() == v1::STRATEGY_REPLAY && !options.has_horizon()) {
    options.set_horizon(kDefaultReplayHorizon);
  }
  FPD_RETURN_IF_ERROR(CheckStrategySupport(options, environment));
  return options;
}

absl::Status CheckOptionsUnchanged(const v1::SessionOptions& requested,
                                   const v1::Session& session) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  v1::SessionOptions::GetReflection()->ListFields(requested, &fields);
  for (const auto* field : fields) {
    if (!google::protobuf::util::MessageDifferencer().CompareWithFields(
            requested, session.options(), {field}, {field})) {
      return MakeFailedPreconditionError(
          "session.{}: differs from that of session '{}', which cannot change it", field->name(),
          session.name());
    }
  }
  return absl::OkStatus();
}

}  // namespace fpd::service
