#pragma once

#include "kernels/recurrent/selective_scan.h"

// What the selective scan's kernels share.

namespace raddle::kernels {

namespace selective {
enum Operand : std::uint8_t {
  x_operand,
  delta_operand,
  a_operand,
  b_operand,
  last_operand,
  c_operand,
  first_operand
};
}  // namespace selective

/// The scan's sizes inside a kernel.
class SelectiveCode {
 public:
  /// Some channels of one group, over one part of the length.
  struct Task {
    Value row;  ///< The batch and the part.
    Value batch;
    Value group;
    Value first_column;  ///< Within the group.
    Value first_channel;
    Value columns;
    Value first;
    Value stop;
  };

  explicit SelectiveCode(FusedCode& code);
  /// Adds the arguments that the constructor reads.
  static void add_arguments(const SelectiveGeometry& geometry, Launcher& launcher);

  /// Tasks count over rows, groups and blocks of `width` channels.
  Task locate(Value task, int width) const;
  /// In `x` or `delta`.
  Value input_index(int operand, const Task& task, Value time, Value channel) const;
  /// In `b` or `c`.
  Value projection_row(const Task& task, Value time) const;
  /// Fixes the epilogue's first two axes.
  Point locate_output(const Task& task, Value time) const;

  Value length;
  Value groups;
  Value group_channels;

 private:
  const FusedCode& code_;
  Value part_length_;
  Value parts_;
  std::array<std::array<Value, 3>, 2> strides_;
};

struct ChunkTiling {
  static constexpr int width = 32;  ///< The channels of a workgroup.

  int thread_states = 4;  ///< A multiple of 4.
  int shares = 1;         ///< The threads of a channel.
  int times = 16;         ///< A multiple of `4 * shares`.
  int state_lanes = 1;    ///< What a load of `b` or `c` takes at once.
  /// Shared memory that is left unused, so that fewer workgroups fit a compute unit.
  std::int64_t spare_elements = 0;

  int threads() const { return width * shares; }
  int states() const { return thread_states * shares; }
  std::int64_t shared_elements() const;
  std::string name() const;
};

/// A workgroup takes one task.
ir::Kernel trace_selective_chunks(const Problem& problem, const SelectiveGeometry& geometry,
                                  const ChunkTiling& tiling);

}  // namespace raddle::kernels
