#pragma once

#include "kernels/variant.h"

// A GPU's variant for maps whose rows are a few elements long, and make no whole vector.

namespace raddle::kernels {

/// Whether the map is one of those, and all its outputs are aligned and row-major. The lanes must be chosen.
bool has_short_rows(const Problem& problem, const runtime::Capabilities& capabilities);

/// None unless it has, and they fit the device.
Variants short_row_map_variants(const Problem& problem, const runtime::Capabilities& capabilities);

}  // namespace raddle::kernels
