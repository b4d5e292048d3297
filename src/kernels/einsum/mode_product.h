#pragma once

#include "kernels/contraction/gemm.h"

namespace raddle::kernels {

/// The contraction of two tensors, which are read where they lie. Its result may have their dtype, or its
/// accumulator. It is fastest with no more rows than columns.
class ModeProduct final : public GemmRoutine {
 public:
  explicit ModeProduct(ModeGeometry given);

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override;
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const override;
  const ModeGeometry* as_contraction() const override { return &geometry; }

  GemmSizes sizes(const Problem& problem) const override;
  std::unique_ptr<GemmCode> trace(FusedCode& code) const override;
  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher, int rows,
                              int columns) const override;

  const ModeGeometry geometry;
};

/// What a thread of the narrow product works on.
struct NarrowShape {
  explicit NarrowShape(const ModeGeometry& geometry);

  int rows;
  int depth;
  int columns;
  bool has_ragged_depth;
};

/// For a GPU and few rows: each thread reads its columns of `b` once, and `a` lies in shared memory.
std::unique_ptr<Variant> narrow_product(const NarrowShape& shape);

/// The CPU's packed products, for real and complex numbers of 32 and 64 bits.
bool suits_host_mode_product(const ModeGeometry& geometry);
std::unique_ptr<Variant> host_mode_product();

}  // namespace raddle::kernels
