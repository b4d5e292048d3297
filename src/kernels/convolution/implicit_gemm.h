#pragma once

#include "kernels/contraction/gemm.h"
#include "kernels/convolution/convolution.h"

namespace raddle::kernels {

class ImplicitGemm final : public GemmRoutine {
 public:
  explicit ImplicitGemm(const ConvolutionGeometry& given);

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override;
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const override;
  std::unique_ptr<Variant> reference(const runtime::Capabilities& capabilities) const override;

  GemmSizes sizes(const Problem& problem) const override;
  std::unique_ptr<GemmCode> trace(FusedCode& code) const override;
  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher, int rows,
                              int columns) const override;

  const ConvolutionGeometry geometry;
};

/// The CPU's packed product, for floats up to float32. Deformed taps need float32.
Variants host_convolutions(const ConvolutionGeometry& geometry);

/// Whether Hopper's copy engine can gather the patches.
bool suits_hopper(const Problem& problem, const ConvolutionGeometry& geometry);
Variants hopper_convolutions(const ConvolutionGeometry& geometry, int compute_units);

}  // namespace raddle::kernels
