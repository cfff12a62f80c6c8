// The arrangement of signals and their lags in a model's state vector.
#pragma once

#include <vector>

#include "server/control/math/types.h"

namespace fpd::control {

// The maximum number of consecutive output samples in the state of a learned model.
inline constexpr int kMaxLagCount = 40;

// The number of signals of each kind. The API's "states" are the plant's measured outputs here; a
// model's state may also hold hidden states, lags and delayed actions.
struct SignalDimensions {
  Index output_count = 0;
  Index action_count = 0;
  Index disturbance_count = 0;
};

// With outputs y, actions a and measured disturbances d, the state at step t is
//
//   x = (hidden states,  y(t), y(t-1), ...,  a(t-1), a(t-2), ...,  d(t-1), d(t-2), ...),
//
// and the stage vector, on which dynamics and costs are defined, is  z = (x, d(t), a(t)).
// A state holds either hidden states or outputs, never both.
struct StateLayout {
  // The non-minimal state of an ARX model: `lag_count` outputs, and the inputs between them.
  static StateLayout CreateForLags(const SignalDimensions& signals, int lag_count) {
    return {signals, 0, lag_count, lag_count - 1, lag_count - 1};
  }
  // The state of a state-space model whose actions take effect after `delay` steps.
  // `hidden_state_count` is 0 if the model's states are the outputs.
  static StateLayout CreateForDelay(const SignalDimensions& signals, Index hidden_state_count,
                                    int delay) {
    return {signals, hidden_state_count, hidden_state_count == 0 ? 1 : 0, delay, 0};
  }

  // The leading entries of x, which the plant's equations determine. The others are a shift
  // register: see GetShiftSources.
  Index plant_state_size() const {
    return hidden_state_count > 0 ? hidden_state_count : signals.output_count;
  }
  Index state_size() const {
    return past_disturbance_index() + disturbance_lag_count * signals.disturbance_count;
  }
  // The size of (x, d(t)), the state augmented by the disturbances: z without the action.
  Index augmented_state_size() const { return state_size() + signals.disturbance_count; }
  Index stage_size() const { return augmented_state_size() + signals.action_count; }

  // The index in z of the first entry of y(t - lag), a(t - lag) and d(t - lag).
  Index GetOutputIndex(int lag) const { return hidden_state_count + lag * signals.output_count; }
  Index GetActionIndex(int lag) const {
    return lag == 0 ? augmented_state_size()
                    : past_action_index() + (lag - 1) * signals.action_count;
  }
  Index GetDisturbanceIndex(int lag) const {
    return lag == 0 ? state_size()
                    : past_disturbance_index() + (lag - 1) * signals.disturbance_count;
  }

  // Entry plant_state_size() + i of the next state is a copy of entry result[i] of z.
  std::vector<Index> GetShiftSources() const;

  SignalDimensions signals;
  Index hidden_state_count = 0;
  int output_lag_count = 1;
  int action_lag_count = 0;
  int disturbance_lag_count = 0;

 private:
  Index past_action_index() const { return GetOutputIndex(output_lag_count); }
  Index past_disturbance_index() const {
    return past_action_index() + action_lag_count * signals.action_count;
  }
};

}  // namespace fpd::control
