#pragma once

#include "kernels/attention/attention_routine.h"

// The attention kernels that are written in the kernel language. All take the arguments of `AttentionCode`.
//
// A kernel walks over turns: the keys themselves, or with a list, the places in it. With few queries, the
// turns are split among workgroups. Each part then leaves a row in a workspace: its weighted mean of values,
// then its largest score, and its total weight against that. A second kernel merges the parts.

namespace raddle::kernels {

/// Attention's sizes and operands inside a kernel.
class AttentionCode {
 public:
  /// For `scales_late`, see `can_scale_late`.
  AttentionCode(FusedCode& code, bool splits_keys, bool scales_late);
  /// Adds the arguments that the constructor reads. Without a `workspace` there must be one part.
  static void add_arguments(const Problem& problem, std::int64_t parts, const runtime::Block& workspace,
                            Launcher& launcher);
  static std::int64_t workspace_row_length(const AttentionGeometry& geometry);

  struct Operand {
    Array array;
    std::array<Value, 3> strides;

    Value at(Value batch, Value head, Value position) const {
      return batch * strides[0] + head * strides[1] + position * strides[2];
    }
  };

  /// Queries and keys are counted from its own first.
  struct Sequence {
    Value batch;
    Value first_query;
    Value queries;
    Value first_key;
    Value keys;

    Value position_of(Value query) const { return query + keys - queries; }
  };

  struct Range {
    Value first;
    Value stop;
  };

  /// A workgroup's rows: queries of one segment, with the joined heads side by side.
  struct Tile {
    Sequence sequence;
    Value first_head;
    Value key_head;
    Value first_query;  ///< Of the segment, from which rows count.
    Value rows;         ///< Of the segment.
    Value first_row;
    Value last_query;
    Value part;
    Value list;
    Range turns;
  };

  /// Tiles count over batch, set of joined heads, part and place. `counts` are the geometry's `tiles`,
  /// `segment_tiles` and `segment_queries`.
  Tile locate_tile(Value index, const std::array<Value, 3>& counts, int rows, int joined, int step) const;

  Sequence sequence(Value batch) const;
  /// The last ragged sequence whose `start(sequence, first_query)`, which must not fall, is at most `place`.
  Value find_sequence(Value place, FunctionRef<Value(Value, Value)> start) const;

  /// The keys that are in the window of `query`.
  Range window(const Sequence& sequence, Value query) const;
  /// Whether a key that a turn has led to is one of them.
  Value is_in_window(const Sequence& sequence, Value query, Value key) const;
  /// Where the list of a query starts.
  Value list_of(const Sequence& sequence, Value head, Value query) const;
  /// A part's share, in whole steps, of the turns that some neighbouring queries of one segment need.
  Range turns(const Sequence& sequence, Value list, Value first_query, Value last_query, Value part,
              int step) const;
  /// A turn past `stop` gives an unspecified key. With a list, the key may be outside the sequence.
  Value key_at(Value list, Value turn, Value stop) const;
  /// The first page stands in for a bad one.
  Value page_of(Value batch, Value key) const;
  /// Where a key of the sequence starts in `k` or `v`.
  Value locate_key(const Operand& operand, const Sequence& sequence, Value key_head, Value key) const;

  /// Makes a score of the product of a query and a key. Minus infinity marks one whose indices go unchecked,
  /// but does not stay hidden.
  Value rescored(Value product, const ScoreCode::Known& known, Value key, const Variable& is_bad) const;
  /// The position must be inside the mask.
  Value masked(Value score, Value batch, Value head, Value query, Value key) const;
  /// The peak to start from: a head's sink in the first part, and else minus infinity.
  Value first_peak(Value head, Value part) const;
  /// The weight of a score against a finite peak.
  Value weight_of(Value score, Value peak) const;
  /// The same for an earlier peak, which must give exactly 1 if it is unchanged.
  Value decay(Value earlier, Value peak) const;

  /// A query's row in the result.
  Value result_row(const Sequence& sequence, Value head, Value query) const;
  /// Where a part's row starts in the workspace.
  Value workspace_row(Value row, Value part) const { return (row * parts + part) * row_length_; }
  /// Fixes the epilogue's first two axes.
  Point locate_result(Value row) const;
  /// Runs the fused steps on a run of a query's results.
  void finish(const Sequence& sequence, Value head, Value query, Value column, Value values) const;
  void store_log_sum_exp(Value row, Value peak, Value total) const;
  /// Into the workspace if there is one, and else as the log-sum-exp.
  void store_weight(Value row, Value part, Value peak, Value total) const;

  Value heads;
  Value queries;
  Value keys;
  Value parts;
  Operand q;
  Operand k;
  Operand v;
  Array workspace;
  ScoreCode scores;

 private:
  Value table_entry(Value batch, ir::Term column) const;

  const FusedCode& code_;
  const AttentionGeometry& geometry_;
  bool scales_late_;
  Value scale_;
  Value exponent_scale_;  ///< From a score to its power of two.
  Value last_sequence_;
  Value search_rounds_;
  Value sequence_stride_;
  Value before_;
  Value after_;
  Value block_queries_;
  Value heads_per_list_;
  Operand lists_;
  Operand mask_;
  Value mask_key_stride_;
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
  /// For values too wide for one's registers, the subgroups that compute the same scores, and each weigh a
  /// share of the columns.
  int column_groups = 1;
  /// The steps that shared memory holds. With one, keys and values take turns to load.
  int stages = 1;
  /// The column groups each multiply a share of a key's columns, and add up their scores.
  bool splits_scores = false;

  int rows() const { return subgroups / column_groups * row_tiles * ir::tile_size; }
};

/// Flash attention on matrix fragments, for aligned 16-bit floats. Its further arguments: the counts for
/// `locate_tile`.
ir::Kernel trace_flash_attention(const Problem& problem, const FlashTiling& tiling, int subgroup_size);
std::int64_t flash_attention_shared_bytes(const Problem& problem, const FlashTiling& tiling);

struct AttentionTiling {
  int team = 0;  ///< The threads that share some rows.
  int teams = 0;
  int thread_rows = 0;
  int keys = 0;        ///< In one step.
  int value_keys = 0;  ///< Those whose values are in shared memory at once.

  int threads() const { return team * teams; }
  int rows() const { return teams * thread_rows; }
};

/// The same on any GPU, for any dtype and strides. It never splits its keys.
ir::Kernel trace_tiled_attention(const Problem& problem, const AttentionTiling& tiling, int subgroup_size);
std::int64_t tiled_attention_shared_bytes(const Problem& problem, const AttentionTiling& tiling,
                                          int subgroup_size);

}  // namespace raddle::kernels
