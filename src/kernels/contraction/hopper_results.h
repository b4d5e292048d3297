#pragma once

#include "kernels/contraction/hopper_gemm.h"
#include "kernels/problem.h"

// How Hopper's product of 16-bit floats hands its sums to a problem's fused steps.

namespace raddle::kernels {

/// `tiling` with the problem's number of products, and with boxes if its steps suit them: they are few, read
/// nothing as large as the result, and give one aligned array of 16-bit floats.
HopperGemmTiling fitted_to(const Problem& problem, DType dtype, HopperGemmTiling tiling);

/// The kernel for a tiling from `fitted_to`.
runtime::NativeKernel fused_hopper_gemm(const Problem& problem, const ContractionGeometry& geometry,
                                        const HopperGemmTiling& tiling, std::string_view producer = {});

/// Where a kernel that stores boxes finds the problem's output.
HopperResult hopper_result_of(const Problem& problem, runtime::Backend& backend);

}  // namespace raddle::kernels
