#pragma once

#include "raddle/tensor.h"

// The parts of complex numbers. A real tensor counts as one whose imaginary part is 0.

namespace raddle {

/// `real + imag * i`, broadcast: complex128 if a part is float64, else complex64.
RADDLE_API Tensor make_complex(const Operand& real, const Operand& imag);
/// `abs * (cos(angle) + sin(angle) * i)`, broadcast.
RADDLE_API Tensor polar(const Operand& abs, const Operand& angle);

RADDLE_API Tensor real(const Tensor& x);
RADDLE_API Tensor imag(const Tensor& x);
RADDLE_API Tensor conj(const Tensor& x);
/// In radians, from -pi to pi.
RADDLE_API Tensor angle(const Tensor& x);

/// A view with a new last axis of 2, which holds the real and the imaginary part.
RADDLE_API Tensor view_as_real(const Tensor& x);
/// The inverse, for float32 and float64. It copies only if the pairs are not side by side and aligned.
RADDLE_API Tensor view_as_complex(const Tensor& x);

}  // namespace raddle
