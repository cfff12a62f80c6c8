// First-order-plus-dead-time (FOPDT) approximations of an ARX model's step responses.
#pragma once

#include <optional>

#include "server/control/math/types.h"
#include "server/control/model/state_layout.h"

namespace fpd::control {

// In steps, with one row per output and one column per input.
struct FopdtParameters {
  Matrix dead_times;
  Matrix time_constants;
};

// Smith's two-point method: with dead time θ and time constant τ, the step response reaches 28.3%
// of its gain at θ + τ/3, and 63.2% at θ + τ. `coefficients` are as in model/arx_model.h, and
// `gains` are their steady-state gains. Returns nothing if a response needs over 100,000 steps.
std::optional<FopdtParameters> FitFopdt(const SignalDimensions& signals, const Matrix& coefficients,
                                        const Matrix& gains);

}  // namespace fpd::control
