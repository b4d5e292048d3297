#pragma once

#include "kernels/contraction/gemm.h"

// Two products that differ only in their right operands' memory run as one anchor. The problem's first two
// steps are then their results, and its last operand is the second's right one. The planner
// sees to it that all operands are aligned to 16 bytes.

namespace raddle::kernels {

/// A routine whose kernels take pairs. Its first two operands are a and b.
class PairableGemm : public GemmRoutine {
 public:
  PairableGemm(Traits traits, const ContractionGeometry& given)
      : GemmRoutine(std::move(traits)), geometry(given) {}

  const ContractionGeometry geometry;
};

/// Whether the device has a fast kernel for a pair whose operands are aligned to 16 bytes.
bool takes_pairs(const ContractionGeometry& geometry, const runtime::Capabilities& capabilities);

inline bool is_pair(const Problem& problem) {
  return problem.steps.size() > 1 && problem.steps[0].kind == StepKind::anchor &&
         problem.steps[1].kind == StepKind::anchor;
}

/// The binding of the second right operand, or of the only one.
inline int last_right_operand(const Problem& problem) {
  return is_pair(problem) ? static_cast<int>(problem.operand_dtypes.size()) - 1 : 1;
}

/// The point at a run of the result, where every step is known. `sums` has an entry for each product.
Point evaluate_run(const FusedCode& code, Value batch, Value row, Value column, std::span<const Value> sums);

/// Runs `single` for one product. For a pair, each thread takes one sum of each, on any device.
std::unique_ptr<Variant> with_pairs(std::unique_ptr<Variant> single);

}  // namespace raddle::kernels
