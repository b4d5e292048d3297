#pragma once

#include <cstdint>
#include <memory>

#include "kernels/routine.h"
#include "raddle/gather.h"

namespace raddle::kernels {

/// How a scatter deals with indices that meet. The first two operands are the values and the indices.
enum class ScatterMethod : std::uint8_t {
  direct,    ///< None do.
  in_order,  ///< On a CPU: each target has one thread, which walks the whole axis.
  /// On a GPU, to assign: a team drops its row if it finds the same index further on.
  look_ahead,
  /// On a GPU, to assign: the table, a third operand, holds 1 + the last step that has each index.
  claimed,
  claiming,   ///< Fills in such a table, which is its target, and ignores the values.
  atomic,     ///< On a GPU, to add the dtypes that the opcode takes.
  in_shared,  ///< The same, where a workgroup's shared memory holds all the targets along the axis.
  /// The indices are sorted along the axis. Two more operands, laid out like them, give the step that each
  /// came from, and where its run of equal ones stops. With a `block`, the table follows: see `fold_blocks`.
  sorted,
};

/// A space of values. Each goes to its own place in the target, moved by its index. Only values that differ
/// in their step along `axis` can meet.
struct ScatterGeometry {
  Shape shape;  ///< The last dimension is the row, which is never the axis.
  int axis = 0;
  Strides values;
  Strides indices;
  Strides target;  ///< Along the axis, the distance from one index to the next.
  Strides table;
  std::int64_t target_offset = 0;
  std::int64_t extent = 0;  ///< How many indices are in range.
  ScatterReduce reduce = ScatterReduce::none;
  ScatterMethod method = ScatterMethod::direct;
  std::int64_t block = 0;
  /// The result is new memory, and every target is written: the fourth operand, or the third `in_shared`, has
  /// the old values. That saves copying them first. If `claimed` or `sorted`, the indices vary only along the
  /// axis. If `sorted`, where each target's run starts, and where the last stops, takes their place.
  bool copies = false;
};

/// The most targets along the axis for `in_shared`.
inline constexpr std::int64_t most_shared_targets = 8192;

/// For `fusion::update`, or if it `copies` for `fusion::run`.
std::shared_ptr<const Routine> scatter_routine(const ScatterGeometry& geometry);

/// Gives the table of a sorted scatter, so that no thread has to walk a long run: the fold of each `block`
/// steps that lie within one run, in `fold_dtype`. It takes the scatter's first three operands.
std::shared_ptr<const Routine> fold_blocks(const ScatterGeometry& geometry);
DType fold_dtype(DType dtype);

}  // namespace raddle::kernels
