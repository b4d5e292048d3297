#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/layout.h"
#include "kernels/contraction/hopper_gemm.h"
#include "kernels/problem.h"
#include "kernels/routine.h"
#include "kernels/row/block_transposing_map.h"
#include "kernels/row/few_columns.h"
#include "kernels/row/flat_access.h"
#include "kernels/row/paired_halves.h"
#include "kernels/row/short_row_map.h"
#include "kernels/row/transposing_map.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

/// Leaves room for a workgroup to step past the end.
constexpr std::int64_t max_narrow_index = std::int64_t{1} << 30;

bool reduces(const Problem& problem) {
  return std::any_of(problem.steps.begin(), problem.steps.end(),
                     [](const Step& step) { return step.kind == StepKind::reduce; });
}

/// A reduction runs its lanes across the rows when that is the direction in which its inputs are contiguous.
int choose_vector_dimension(const Problem& problem, const Capabilities& capabilities) {
  const int inner = problem.extents.size() - 1;
  const int outer = problem.axes[0].stop - 1;
  if (!capabilities.is_gpu() && has_packed_rows(problem)) return outer;
  if (!reduces(problem)) return inner;
  int votes_for_outer = 0;
  for (const Access& access : problem.accesses) {
    if (access.binding < 0 || access.strides[inner] == 0 || access.strides[outer] == 0) continue;
    votes_for_outer +=
        static_cast<int>(access.strides[outer] == 1) - static_cast<int>(access.strides[inner] == 1);
  }
  return votes_for_outer > 0 ? outer : inner;
}

/// Whether `access` runs along the vector dimension, and each vector starts at a multiple of `bytes`.
bool starts_at_multiples(const Problem& problem, const Access& access, int bytes) {
  if (access.binding < 0 || access.strides[problem.vector_dimension] != 1) return false;

  const int size = size_of(access.dtype);
  std::int64_t bits = problem.bindings[access.binding].offset | (access.gather_stride * size);
  for (int dimension = 0; dimension < access.strides.size(); ++dimension) {
    if (dimension != problem.vector_dimension) bits |= access.strides[dimension] * size;
  }
  return bits % bytes == 0;
}

/// A GPU stores a misaligned vector lane by lane, and each such store fills only a part of every sector that
/// it touches. Shorter vectors, which neighbouring threads store side by side, fill them.
int lanes_for_aligned_stores(const Problem& problem, int lanes) {
  for (const Store store : problem.stores) {
    const Access& access = problem.accesses[store.access];
    if (access.strides[problem.vector_dimension] != 1) continue;
    while (lanes > 1 &&
           !starts_at_multiples(problem, access, std::min(piece_bytes, lanes * size_of(access.dtype))))
      lanes /= 2;
  }
  return lanes;
}

int choose_lanes(const Problem& problem, const Capabilities& capabilities) {
  const int dimension = problem.vector_dimension;
  const bool is_inner = dimension == problem.extents.size() - 1;
  const std::int64_t extent = problem.extents[dimension];
  int lanes = capabilities.vector_lanes;
  if (extent == 1) return 1;
  if (capabilities.is_gpu()) {
    const bool moves_narrow =
        std::any_of(problem.accesses.begin(), problem.accesses.end(), [&](const Access& at) {
          return at.binding >= 0 && at.strides[dimension] == 1 && size_of(at.dtype) <= 2;
        });
    const bool moves_wide = std::any_of(problem.accesses.begin(), problem.accesses.end(),
                                        [](const Access& at) { return is_complex(at.dtype); });
    // Threads that lie far apart would each use a part of every sector that they store to.
    lanes = moves_wide && problem.skeleton == Skeleton::row ? 2 : moves_narrow ? 8 : 4;
    // A small map finishes sooner spread thin over many threads.
    if (problem.skeleton == Skeleton::row && !reduces(problem))
      lanes = element_count(problem.extents) <= 8192 ? 1 : lanes_for_aligned_stores(problem, lanes);
  } else if (!is_inner) {
    if (has_packed_rows(problem)) return lanes;
    // Several vectors side by side use more of each cache line and page.
    return static_cast<int>(
        std::min<std::int64_t>(std::max(lanes, std::min(4 * lanes, 64)), power_of_two_above(extent)));
  } else if (problem.axes[problem.skeleton == Skeleton::row ? 1 : 2].dimensions() == 1) {
    return lanes < cpu_block_lanes && transposed_dimension(problem) >= 0 ? cpu_block_lanes : lanes;
  } else {
    // Native kernels cut their tiles at multiples of 16 real numbers.
    const bool is_paired = !problem.operand_dtypes.empty() && is_complex(problem.operand_dtypes[0]);
    lanes = std::min(lanes, is_paired ? 8 : 16);
  }
  while (extent % lanes != 0) lanes /= 2;
  return lanes;
}

bool is_aligned(const Problem& problem, const Access& access, const Capabilities& capabilities) {
  const int vector_bytes = problem.lanes * size_of(access.dtype);
  return starts_at_multiples(problem, access,
                             capabilities.is_gpu() ? std::min(piece_bytes, vector_bytes) : vector_bytes);
}

void write_contraction(Problem& problem, const Capabilities& capabilities, KeyWriter& key) {
  const ContractionGeometry& at = problem.contraction;
  const auto [outer, inner] = at.batches;
  problem.aligned_operands = {
      key.operand(problem.bindings[0], at.dtype, {outer, inner, at.m, at.k}, Strides(at.a_strides)),
      key.operand(problem.bindings[1], at.dtype, {outer, inner, at.k, at.n}, Strides(at.b_strides))};
  key.word(power_of_two_above(at.k));
  key.reach(at.k);
  const bool suits_hopper = capabilities.native == runtime::NativeTarget::hopper &&
                            hopper_gemm_accepts(at, problem.bindings[0], problem.bindings[1]);
  key.fields(at.dtype, suits_hopper, suits_hopper && straddles_cache_lines(at));
}

void write_routine(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) {
  key.name(problem.routine->traits().name);
  for (int operand = 0; operand < std::ssize(problem.operand_dtypes); ++operand) {
    key.fields(problem.operand_dtypes[operand], is_piece_aligned(problem, operand));
    key.reach(problem.bindings[operand].size / size_of(problem.operand_dtypes[operand]));
  }
  problem.routine->write_key(problem, capabilities, key);
}

}  // namespace

bool stores_only_result(const Problem& problem) {
  return problem.skeleton != Skeleton::row && problem.steps.size() == 1 && problem.stores.size() == 1 &&
         is_row_major(problem.extents, problem.accesses[0].strides);
}

std::int64_t size_class(std::int64_t size) {
  const std::int64_t above = power_of_two_above(size);
  return above >= 4 && size <= above / 4 * 3 ? above / 4 * 3 : above;
}

void write_steps(const Problem& problem, KeyWriter& key) {
  for (const Step& step : problem.steps) {
    key.fields(step.kind, step.dtype, step.operand_dtype, step.combine);
    key.fields(step.arguments[0], step.arguments[1], step.arguments[2], step.access);
    key.fields(step.scalar, step.fault, step.term);
    if (step.op != nullptr) key.word(step.op->id);
  }
}

Digest classify(Problem& problem, const Capabilities& capabilities, std::vector<std::uint64_t>& words) {
  problem.vector_dimension = choose_vector_dimension(problem, capabilities);
  problem.lanes = choose_lanes(problem, capabilities);

  problem.has_tail = problem.vector_dimension != problem.extents.size() - 1 &&
                     problem.extents[problem.vector_dimension] % problem.lanes != 0;

  KeyWriter key(words);
  key.fields(problem.skeleton, problem.vector_dimension, problem.lanes, problem.scalars.size());
  key.fields(problem.steps.size(), problem.accesses.size(), problem.stores.size(), problem.bindings.size());
  for (const Axis axis : problem.axes) {
    const std::int64_t extent = problem.extent(axis);
    key.fields(axis.first, axis.stop);
    key.word(problem.skeleton == Skeleton::row && axis.first > 0 ? size_class(extent)
                                                                 : power_of_two_above(extent));
  }
  key.reach(element_count(problem.extents));
  write_steps(problem, key);
  for (Access& access : problem.accesses) {
    access.aligned = is_aligned(problem, access, capabilities);
    access.consecutive =
        capabilities.is_gpu() ? access.aligned : access.strides[problem.vector_dimension] == 1;
    key.fields(access.binding, access.dtype, access.consecutive, access.aligned);
    const std::int64_t lane_stride = access.strides[problem.vector_dimension];
    key.fields(is_small_stride(lane_stride) ? lane_stride : 0);
    if (problem.axes[1].dimensions() > 1) key.fields(is_flat_along_row(problem, access));
    std::array<std::uint64_t, 2> classes = {};
    for (int dimension = 0; dimension < access.strides.size(); ++dimension) {
      classes[dimension / 32] |= stride_class(access.strides[dimension]) << (dimension % 32 * 2);
    }
    for (const std::uint64_t word : classes) key.word(word);
    key.reach(reach_of(problem.extents, access.strides).count() +
              std::abs(access.gather_stride) * access.gather_extent + access.gather_extent);
  }
  for (const Store store : problem.stores) key.fields(store.step, store.access);
  if (problem.skeleton == Skeleton::contraction) write_contraction(problem, capabilities, key);
  if (problem.skeleton == Skeleton::routine) write_routine(problem, capabilities, key);

  problem.index_dtype = capabilities.is_gpu() && key.largest_index() < max_narrow_index ? int32 : int64;
  problem.stores_result_as_is = stores_only_result(problem) && problem.accesses[0].dtype == float32;
  key.fields(problem.index_dtype, problem.has_tail, problem.stores_result_as_is,
             transposed_dimension(problem));
  key.fields(transposes_in_blocks(problem, capabilities), has_short_rows(problem, capabilities));
  if (capabilities.is_gpu() && has_paired_halves(problem)) {
    for (int access = 0; access < std::ssize(problem.accesses); ++access)
      key.fields(mirrored_access(problem, access));
  }
  return digest_of(words.data(), words.size() * sizeof(std::uint64_t));
}

}  // namespace raddle::kernels
