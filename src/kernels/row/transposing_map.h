#pragma once

#include "kernels/variant.h"

// A GPU's variant for maps that read or write an array across its grain.

namespace raddle::kernels {

/// The dimension among a map's rows along which such arrays are consecutive, if tiles would pay; else -1.
int transposed_dimension(const Problem& problem);

/// None if there is no such dimension, or no tile fits the device.
Variants transposing_map_variants(const Problem& problem, const runtime::Capabilities& capabilities);

}  // namespace raddle::kernels
