#pragma once

#include "kernels/attention/attention_routine.h"

// The attention kernels that are written in the kernel language. All take the arguments of `AttentionCode`.
//
// With few queries, the keys are split among workgroups. Each part then leaves a row in a workspace: its
// weighted mean of values, and after that the base-2 logarithm of its total weight. A second kernel merges
// the parts.

namespace raddle::kernels {

/// Attention's sizes and operands inside a kernel.
class AttentionCode {
 public:
  AttentionCode(FusedCode& code, bool splits_keys);
  /// Adds the arguments that the constructor reads. Without a `workspace` there must be one part.
  static void add_arguments(const AttentionGeometry& geometry, std::int64_t part_length,
                            const runtime::Block& workspace, Launcher& launcher);
  static std::int64_t workspace_row_length(const AttentionGeometry& geometry);

  struct Operand {
    Array array;
    std::array<Value, 3> strides;

    Value at(Value batch, Value head, Value position) const {
      return batch * strides[0] + head * strides[1] + position * strides[2];
    }
  };

  /// Where the keys that `query` sees stop.
  Value visible_keys(Value query) const { return causal_ ? query + 1 + keys - queries : keys; }
  /// `score`, already scaled, with the mask applied. The position must be inside the mask.
  Value masked(Value score, Value batch, Value head, Value query, Value key) const;
  /// Where a part's row starts in the workspace. `row` counts over batch, head and query.
  Value workspace_row(Value row, Value part) const { return (row * parts + part) * row_length_; }

  Value heads;
  Value queries;
  Value keys;
  Value parts;
  Value part_length;
  Value scale;  ///< Times log2(e): scores are kept as powers of two.
  Operand q;
  Operand k;
  Operand v;
  Array workspace;

 private:
  Operand mask_;
  Value mask_key_stride_;
  MaskKind mask_kind_;
  bool causal_;
  std::int64_t row_length_;
};

/// One task for each query and part. Its further arguments: the tasks, and the tasks of a workgroup.
ir::Kernel trace_portable_attention(const Problem& problem, lang::TeamShape shape, int subgroup_size,
                                    bool splits_keys);

/// One task for each run of `lanes` results, with the same further arguments.
ir::Kernel trace_attention_merge(const Problem& problem, lang::TeamShape shape, int subgroup_size);

struct FlashTiling {
  int subgroups = 0;
  int row_tiles = 0;  ///< Of 16 rows, for each subgroup.
  int keys = 0;       ///< In one step.
  bool splits_keys = false;

  int rows() const { return subgroups * row_tiles * ir::tile_size; }
};

/// Flash attention on matrix fragments, for aligned 16-bit floats. A workgroup's rows are queries, with the
/// heads that share a key head side by side. Workgroups count over batch, key head, part and block of rows.
ir::Kernel trace_flash_attention(const Problem& problem, const FlashTiling& tiling, int subgroup_size);
std::int64_t flash_attention_shared_bytes(const AttentionGeometry& geometry, const FlashTiling& tiling);

}  // namespace raddle::kernels
