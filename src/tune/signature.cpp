#include "tune/signature.h"

#include <algorithm>

#include "core/format.h"
#include "core/numbers.h"
#include "kernels/contraction/gemm.h"
#include "kernels/contraction/hopper_gemm.h"
#include "kernels/routine.h"
#include "kernels/row/row_kernel.h"
#include "kernels/row/transposing_map.h"

namespace raddle::tune {
namespace {

using kernels::Access;
using kernels::Problem;
using kernels::Step;

/// The two 16-bit floats run equally fast.
std::string_view class_of(DType dtype) { return is_narrow_float(dtype) ? "half" : name_of(dtype); }

/// From 1 to 4, by how much arithmetic the fused steps do.
std::int64_t effort_of(const Problem& problem) {
  const auto is_costly = [](const Step& step) {
    return step.op != nullptr && step.op->flags == kernels::ElementwiseOp::costly;
  };
  return std::min<std::int64_t>(1 + std::count_if(problem.steps.begin(), problem.steps.end(), is_costly), 4);
}

Signature row_signature(const Problem& problem) {
  // The arrays that span the whole space make the traffic. The others stay in the cache.
  std::int64_t arrays = 0;
  int widest = 0;
  for (const Access& access : problem.accesses) {
    bool spans = access.binding >= 0;
    for (int dimension = 0; dimension < problem.extents.size(); ++dimension)
      spans &= access.strides[dimension] != 0 || problem.extents[dimension] == 1;
    if (!spans) continue;
    ++arrays;
    widest = std::max(widest, size_of(access.dtype));
  }
  const kernels::RowPasses passes(problem);
  std::string kind = kernels::transposed_dimension(problem) >= 0 ? "transposing map" : "map";
  if (!passes.reductions.empty()) {
    const bool is_along = problem.vector_dimension == problem.extents.size() - 1;
    kind = text("reduction {} rows, passes {}", is_along ? "along" : "across", passes.count);
  }
  return {text("{}, bytes {}, lanes {}", kind, widest, problem.lanes),
          {problem.extent(problem.axes[0]), problem.extent(problem.axes[1]),
           std::max<std::int64_t>(arrays, 1), effort_of(problem)}};
}

Signature contraction_signature(const Problem& problem) {
  const kernels::ContractionGeometry& at = problem.contraction;
  const bool is_aligned = problem.aligned_operands[0] && problem.aligned_operands[1];
  const char* alignment = !is_aligned                          ? ", unaligned"
                          : kernels::straddles_cache_lines(at) ? ", straddling"
                                                               : "";
  return {text("matmul {}, a along {}, b along {}{}", class_of(at.dtype), at.a_strides[3] == 1 ? "k" : "m",
               at.b_strides[2] == 1 ? "k" : "n", alignment),
          {at.batches[0] * at.batches[1], at.m, at.n, at.k, effort_of(problem)},
          true};
}

/// A routine's key is made of sizes, which take a word each, and of options, which are single flags or are
/// packed from the upper bits down. Mistaking one for the other only changes how far an entry is lent.
Signature routine_signature(const Problem& problem, const runtime::Capabilities& capabilities) {
  Signature signature{std::string(problem.routine->traits().name), {}};
  signature.is_product = dynamic_cast<const kernels::GemmRoutine*>(problem.routine.get()) != nullptr;
  for (const DType dtype : problem.operand_dtypes) signature.kind += text(" {}", class_of(dtype));
  for (const kernels::Axis axis : problem.axes) signature.sizes.push_back(problem.extent(axis));

  std::vector<std::uint64_t> words;
  kernels::KeyWriter key(words);
  problem.routine->write_key(problem, capabilities, key);
  constexpr std::uint64_t least_size = 2;
  for (std::uint64_t& word : words) {
    if (word < least_size || word > UINT16_MAX) continue;
    signature.sizes.push_back(static_cast<std::int64_t>(std::exchange(word, least_size)));
  }
  const Digest options = digest_of(words.data(), words.size() * sizeof(std::uint64_t));
  signature.kind += text(", options {:08x}", static_cast<std::uint32_t>(options.low));
  return signature;
}

}  // namespace

Signature signature_of(const Problem& problem, const runtime::Capabilities& capabilities) {
  switch (problem.skeleton) {
    case kernels::Skeleton::contraction: return contraction_signature(problem);
    case kernels::Skeleton::routine: return routine_signature(problem, capabilities);
    default: return row_signature(problem);
  }
}

}  // namespace raddle::tune
