#pragma once

#include <span>

#include "kernels/contraction/hopper_gemm.h"
#include "kernels/variant.h"

namespace raddle::kernels {

/// Finds the geometry in each problem that a variant is given.
using GeometryOf = const ContractionGeometry& (*)(const Problem&);

/// The variants of a product that `hopper_gemm_accepts`: one for each tiling, and where the tensor cores may
/// lose, the first of `tiled`. The problem's first bindings are a, b, for a ragged tiling the starts, and for
/// one that gathers the rows.
Variants hopper_variants(const Problem& problem, GeometryOf geometry_of,
                         std::span<const HopperGemmTiling> tilings, Variants tiled);

}  // namespace raddle::kernels
