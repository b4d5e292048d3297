#pragma once

#include <functional>
#include <vector>

#include "ir/builder.h"

// The portable level of the kernel language. A kernel is written for a team that shares one task, with no
// thread index and no barrier. On a GPU the team is a set of threads; on a CPU it is one thread with wide
// vectors.

namespace raddle::lang {

using ir::Array;
using ir::Builder;
using ir::Op;
using ir::Term;
using ir::Value;
using ir::Variable;

struct TeamShape {
  int size = 1;              ///< Threads in a team: a power of two, and 1 on a CPU.
  int teams = 1;             ///< Teams in a workgroup.
  bool interleaved = false;  ///< Neighbouring threads serve neighbouring tasks, instead of the same one.
  int unroll = 1;            ///< Spans that a thread has in flight.

  int threads() const { return size * teams; }
};

/// Consecutive positions that one thread handles at once.
struct Span {
  Value index;  ///< Always safe to load from.
  int lanes = 1;
  Value count = {};   ///< If set, only this many lanes are real.
  Value active = {};  ///< If set and false, the span repeats another, and its results must be dropped.
  int item = 0;       ///< Its place among the thread's spans in flight.

  /// `value` where the span is real, and `otherwise` elsewhere.
  Value mask(Value value, Term otherwise) const;
};

/// The value that `combine` leaves others unchanged with.
Scalar identity_of(Op combine, DType dtype);

class Team {
 public:
  /// `subgroup_size` is 1 on a CPU, and on a GPU that has no shuffles.
  Team(Builder& builder, int subgroup_size, TeamShape shape, DType index_dtype);

  Builder& builder() const { return builder_; }
  /// A CPU's workgroup is one thread, and a GPU's must have more. Only on a CPU may the `lanes` of a
  /// `for_each` not divide its length.
  bool is_gpu() const { return shape_.threads() > 1; }
  int unroll() const { return shape_.unroll; }

  /// Runs `body` for tasks 0 to `count`. A workgroup takes `per_group` of them, which on a GPU must be
  /// `teams`.
  void for_each_task(Value count, Value per_group, FunctionRef<void(Value task)> body);

  /// Shares out the positions from `first` to `stop`, which must not be empty.
  void for_each(Value first, Value stop, int lanes, FunctionRef<void(const Span&)> body);
  /// The same from the last positions to the first. Only on a GPU.
  void for_each_backward(Value first, Value stop, int lanes, FunctionRef<void(const Span&)> body);
  /// The same with no loop, for at most `items` spans a thread: what `body` computes stays usable afterwards.
  void for_each_unrolled(Value first, Value stop, int lanes, int items, FunctionRef<void(const Span&)> body);

  /// Runs `effect` if the span is real, after the loads of all the spans in flight.
  void commit(const Span& span, std::function<void()> effect);
  /// The condition that `commit` applies; empty if there is none.
  Value is_real(const Span& span) const;
  /// Runs `effect` in one thread of the team.
  void once(FunctionRef<void()> effect);

  /// Combines each lane of `value` across the team, and gives every thread the result.
  /// A team that spans subgroups takes barriers, and shared memory for at most one value a thread. Inside a
  /// loop, such a team must pass a barrier before it comes round again.
  Value reduce(Op combine, Value value);

 private:
  void run_spans(Value first, Value stop, int lanes, int items, bool guarded,
                 FunctionRef<void(const Span&)> body);
  Value shuffle_reduce(Op combine, Value value, int first_distance, int stop_distance);

  Builder& builder_;
  int subgroup_size_;
  TeamShape shape_;
  DType index_dtype_;
  Value rank_;
  Value task_active_;
  std::vector<std::pair<Value, std::function<void()>>> effects_;
};

/// A running reduction over the spans of a `Team::for_each`.
class Accumulator {
 public:
  /// With `folds_lanes` the lanes run along the reduction, and the result is a scalar. Otherwise each lane is
  /// a reduction of its own.
  Accumulator(Team& team, Op combine, DType dtype, int lanes, bool folds_lanes);

  void add(const Span& span, Value value);
  /// The team's total.
  Value result();

 private:
  Team* team_;
  Op combine_;
  Scalar identity_;
  int lanes_;
  bool folds_lanes_;
  std::vector<Variable> partials_;
};

/// Keeps a value for each position between two passes over the same range. On a GPU it lives in registers, so
/// both passes must be unrolled; on a CPU it is an array of `capacity` elements, and the range must start at
/// 0.
class Scratch {
 public:
  Scratch(Team& team, DType dtype, std::int64_t capacity);

  void store(const Span& span, Value value);
  Value load(const Span& span) const;

 private:
  bool in_registers_;
  Array array_;
  std::vector<Value> items_;
};

}  // namespace raddle::lang
