#pragma once

#include "kernels/variant.h"

namespace raddle::kernels::fft {

/// A GPU's kernels for a `PassRoutine`.
Variants stockham_variants(const Problem& problem, const runtime::Capabilities& capabilities);

}  // namespace raddle::kernels::fft
