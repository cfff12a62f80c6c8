// Finds uncontrollable and unobservable modes, by the Kalman decomposition.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>

#include "server/control/math/signal_names.h"
#include "server/control/math/types.h"

namespace fpd::control {

struct Mode {
  std::complex<double> eigenvalue;
  Index dominant_state = 0;  // The index of the eigenvector's largest entry.
};

enum class EigenvalueRegion : uint8_t { kOnUnitCircle, kOnOrOutsideUnitCircle };

// Returns an uncontrollable mode of (A, B) whose eigenvalue is in `region`, if there is one. By
// duality, (A', C') gives an unobservable mode of (A, C).
std::optional<Mode> FindUncontrollableMode(const Matrix& A, const Matrix& B,
                                           EigenvalueRegion region);

// Returns "eigenvalue 1 (dominant state 'angle')", or "... (dominant state 3)" without a name.
std::string FormatMode(const Mode& mode, const SignalNames& state_names);

}  // namespace fpd::control
