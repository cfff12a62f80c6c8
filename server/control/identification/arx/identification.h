// Batch identification of an ARX model, with its gains, time constants and validation errors.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <vector>

#include "server/control/identification/arx/step_response.h"
#include "server/control/math/types.h"
#include "server/control/model/state_layout.h"
#include "server/control/model/transition.h"

namespace fpd::control {

// Root mean square errors on held-out data, one per output.
struct ValidationErrors {
  Vector one_step;
  Vector free_run;     // Of a simulation from the inputs and each episode's initial outputs.
  Vector persistence;  // Of the baseline that predicts the previous output.
  Vector output_std;   // Of the baseline that predicts the mean.
};

// One row per output; one column per action, then per disturbance.
struct SteadyStateGains {
  Matrix values;
  Matrix standard_errors;
};

// Whether the data vary an input enough to identify its effect.
enum class InputExcitation {
  kIndependent,
  kConstant,
  kCollinear,  // A linear function of the other regressors, as under noise-free feedback.
};

struct IdentificationResult {
  int lag_count = 1;
  Matrix coefficients;  // One row per output; one column per regressor of model/arx_model.h.
  Matrix coefficient_std;
  Vector noise_std;
  std::optional<SteadyStateGains> gains;  // Absent if the model has an integrator.
  std::vector<double> time_constants;     // In steps, slowest first.
  std::optional<FopdtParameters> fopdt;   // Absent unless the step responses settle.
  double spectral_radius = 0;

  // Of the same procedure applied to the first half of the history, evaluated on the second half.
  std::optional<ValidationErrors> validation_errors;

  Index step_count = 0;                     // Used in the fit.
  Index outlier_step_count = 0;             // Excluded from the fit.
  Vector signal_std;                        // Of the outputs, the actions and the disturbances.
  std::vector<InputExcitation> excitation;  // Of each action, then of each disturbance.
};

// Selects the lag count if `lag_count` is absent. The intercept is the one that holds at the end of
// `history`. Returns FAILED_PRECONDITION if there are too few usable steps.
absl::StatusOr<IdentificationResult> IdentifyArxModel(const SignalDimensions& signals,
                                                      const std::vector<Episode>& history,
                                                      std::optional<int> lag_count);

}  // namespace fpd::control
