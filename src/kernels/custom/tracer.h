#pragma once

#include <deque>
#include <map>

#include "kernels/custom/call.h"
#include "kernels/custom/grid_size.h"
#include "lang/public_values.h"

namespace raddle::kernel::detail {

using kernels::GridSize;

/// What an `At` is.
struct Position {
  Tracer& tracer;
  ir::Value row;
  lang::Span span;
  ir::Value columns;
  int flat_view = -1;  ///< If set, the span runs on through the rows of this view, and `row` is 0.
};

/// A fragment, or an accumulator.
struct Tile {
  Tracer& tracer;
  DType dtype;  ///< Of the factors.
  ir::Role role;
  std::vector<ir::Variable> sums = {};  ///< One fragment, or without matrix units the thread's elements.
  // Without matrix units a fragment is read only as it is multiplied.
  ir::Value loaded = {};
  ir::Array array = {};
  ir::Value index = {};
  std::array<int, 2> strides = {};
  int barriers = 0;
};

/// The state behind a `Code`. The public types' members are spread over the files beside this one.
class Tracer {
 public:
  /// Takes its arguments from `main`. `tiling` chooses among the ways in which a skeleton can run.
  Tracer(kernels::FusedCode& main, const Call& of_call, const runtime::Capabilities& of_device,
         const Variant* of_variant = nullptr, int chosen_tiling = 0);

  /// Runs a function of the caller's. What else it throws becomes KernelError.
  void run(FunctionRef<void(const Code&)> body);

  ir::Value index(std::int64_t number) const { return builder.constant(number, index_dtype); }
  /// Throws unless it is an integer.
  ir::Value index(const Term& term) const;
  ir::Value index(const Term& term, DType dtype) const;

  void begin_skeleton(Where where);
  void launch(ir::Value groups, int threads, Where where);

  /// Traces `body` to see what it does, and then forgets its instructions.
  void probe(FunctionRef<void()> body);
  /// Runs a write, unless this thread only repeats the work of another.
  void write(Where where, std::function<void()> effect);
  /// Runs `effect` on each real lane of `values`, as scalars.
  void for_each_lane(const std::vector<ir::Value>& values, ir::Value count,
                     FunctionRef<void(const std::vector<ir::Value>&)> effect);
  /// On a device that checks, fails unless `coordinate` is below `extent` wherever the work is real.
  void check(ir::Value coordinate, ir::Value extent, int view, std::string_view axis);
  /// Of the skeleton's run, if `value` has a lane for each of its elements.
  ir::Value count_for(ir::Value value) const;
  void atomic(Fold fold, ir::Array array, DType dtype, ir::Value place, ir::Value value, Where where);

  ir::Builder& builder;
  const Call& call;
  const runtime::Capabilities& capabilities;
  const Variant* variant;
  const DType index_dtype;
  Target target;
  std::deque<kernels::ViewCode> views;
  int first_scalar = 0;

  const int tiling;
  int tiling_count = 1;
  std::string tiling_name;
  std::optional<GridSize> grid;
  Where skeleton = {};

  bool is_probing = false;
  bool is_in_skeleton = false;
  bool needs_alignment;
  int blocks = 0;    ///< The caller's loops and branches that are open.
  int branches = 0;  ///< The branches among them.

  // In the portable skeletons.
  lang::Team* team = nullptr;
  const Position* position = nullptr;
  int blocks_at_position = 0;
  bool needs_rows = false;  ///< Something has asked for more than a flat position.
  struct RowState;
  RowState* row = nullptr;
  /// While a row stays in registers: what has been loaded, by view and span.
  std::map<std::pair<int, int>, ir::Value>* loaded = nullptr;

  // In a workgroup.
  int barriers = 0;
  std::deque<Tile> tiles;
  std::map<std::pair<DType, int>, ir::Array> exchanges;
};

}  // namespace raddle::kernel::detail
