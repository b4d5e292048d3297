#pragma once

#include <memory>

#include "kernels/contraction/gemm.h"
#include "kernels/convolution/convolution.h"
#include "kernels/spatial/image_code.h"

namespace raddle::kernels {

/// Whether patches can be read in runs of channels.
bool has_patch_runs(const Problem& problem, const ConvolutionGeometry& geometry);

/// One group's patches from `first_pixel` on. Pixels are the outer axis, except in a weight's gradient.
std::unique_ptr<GemmOperand> read_patches(const FusedCode& code, const ImageCode& images,
                                          const ConvolutionGeometry& geometry, Value group,
                                          Value first_pixel);

}  // namespace raddle::kernels
