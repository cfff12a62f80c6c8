#include "client/simulation/rollout.h"

namespace fpd::simulation {
namespace {

// A larger state counts as divergence.
constexpr double kMaxStateNorm = 1e15;

}  // namespace

Rollout::Rollout(const Plant& plant, const Ideal& ideal, const RolloutConfig& config)
    : plant_(&plant), ideal_(&ideal), divergence_(ideal), config_(config) {
  StartEpisode();
}

void Rollout::StartEpisode() {
  random_ = RandomGenerator(config_.seed, episode_index_);
  step_index_ = 0;
  state_ = plant_->initial_state;
  for (Index i = 0; config_.randomize_initial_state && i < state_.size(); ++i) {
    state_(i) = random_.SampleUniform(plant_->initial_state_min(i), plant_->initial_state_max(i));
  }
  delayed_actions_.assign(plant_->delay, plant_->nominal_action);
  last_action_.resize(0);
  MeasureOutputs();
}

void Rollout::MeasureOutputs() {
  measurements_ = outputs_ = plant_->compute_outputs(state_);
  if (plant_->measurement_noise_factor.size() > 0) {
    measurements_ += random_.SampleGaussian(plant_->measurement_noise_factor);
  }
}

void Rollout::ApplyAction(const Vector& action) {
  trajectory_.measurements.append_range(measurements_);
  trajectory_.actions.append_range(action);
  trajectory_.episode_indices.push_back(episode_index_);

  delayed_actions_.push_back(last_action_ = action);
  state_ = plant_->compute_next_state(state_, delayed_actions_.front());
  delayed_actions_.pop_front();
  if (plant_->process_noise_factor.size() > 0) {
    state_ += random_.SampleGaussian(plant_->process_noise_factor);
  }
  const Vector& setpoint = *ideal_->state.mean;
  const Vector output_error = outputs_ - setpoint;
  MeasureOutputs();
  trajectory_.costs.push_back(
      divergence_.EvaluateCost(output_error, action - *ideal_->action.mean, outputs_ - setpoint));

  const bool has_failed = !(state_.norm() < kMaxStateNorm) || plant_->is_failure_state(state_);
  trajectory_.failure_count += has_failed ? 1 : 0;
  if (has_failed || ++step_index_ == config_.steps_per_episode) {
    ++episode_index_;
    StartEpisode();
  }
}

}  // namespace fpd::simulation
