#include <algorithm>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/attention/attention_kernels.h"
#include "kernels/epilogue.h"
#include "lang/staged_tile.h"

namespace raddle::kernels {
namespace {

using ir::Role;
using ir::tile_size;
using lang::StagedTile;

int padded(std::int64_t size) { return static_cast<int>(round_up(size, tile_size)); }

int value_tiles_of(const AttentionGeometry& geometry, const FlashTiling& tiling) {
  return static_cast<int>(ceil_div(geometry.value_size, tile_size * tiling.column_groups));
}
int value_columns(const AttentionGeometry& geometry, const FlashTiling& tiling) {
  return value_tiles_of(geometry, tiling) * tiling.column_groups * tile_size;
}

/// Whether a result has one more tile, for its largest score and its total weight.
bool keeps_weight(const AttentionGeometry& geometry, const FlashTiling& tiling) {
  return tiling.splits_keys || geometry.operands.log_sum_exp >= 0;
}
int result_columns(const AttentionGeometry& geometry, const FlashTiling& tiling) {
  return value_columns(geometry, tiling) + (keeps_weight(geometry, tiling) ? tile_size : 0);
}

/// Whether the tile of keys also serves as the tile of values. It then has two stages.
bool shares_tile(const Problem& problem, const FlashTiling& tiling) {
  const AttentionGeometry& geometry = attention_of(problem);
  return has_values_in_keys(problem) && value_columns(geometry, tiling) <= padded(geometry.key_size);
}

class FlashTracer {
 public:
  FlashTracer(const Problem& problem, const FlashTiling& tiling, int subgroup_size)
      : geometry_(attention_of(problem)),
        tiling_(tiling),
        joined_(static_cast<int>(geometry_.joined_heads())),
        key_tiles_(tiling.keys / tile_size),
        value_tiles_(value_tiles_of(geometry_, tiling)),
        shares_tile_(shares_tile(problem, tiling)),
        has_runs_(!geometry_.is_sparse() || geometry_.block_keys % tiling.keys == 0),
        builder_("flash_attention", tiling.subgroups * subgroup_size),
        code_(builder_, problem),
        in_(code_, tiling.splits_keys, can_scale_late(problem)),
        fragments_(builder_, subgroup_size),
        q_(in_.q.array, tiling.rows(), padded(geometry_.key_size), 1),
        k_(in_.k.array, tiling.keys, padded(geometry_.key_size), shares_tile_ ? 2 : 1),
        v_(shares_tile_ ? k_ : StagedTile(in_.v.array, tiling.keys, value_columns(geometry_, tiling), 1)),
        subgroup_row_(builder_.thread_id() / (subgroup_size * tiling.column_groups) *
                      (tiling.row_tiles * tile_size)),
        subgroup_column_(tiling.column_groups == 1 ? builder_.constant(0, int32)
                                                   : builder_.thread_id() / subgroup_size %
                                                         tiling.column_groups * (value_tiles_ * tile_size)) {}

  ir::Kernel trace() {
    const std::array<Value, 3> counts = code_.next_arguments<3>();
    tile_ =
        in_.locate_tile(builder_.group_id(in_.keys.dtype()), counts, tiling_.rows(), joined_, tiling_.keys);
    start_rows();
    fill_queries();
    stage_ = builder_.constant(0, int32);
    fill_keys(k_, stage_, in_.k, tile_.turns.first, geometry_.key_size);
    // Values load while the scores are computed, and the next keys while the values are weighed.
    builder_.loop(tile_.turns.first, tile_.turns.stop, tiling_.keys, [&](Value turn) {
      const auto fill_next_keys = [&](ir::Term stage) {
        fill_keys(k_, stage, in_.k, turn + tiling_.keys, geometry_.key_size);
      };
      await_tiles();
      if (shares_tile_) {
        stage_ = cast((turn - tile_.turns.first) / tiling_.keys % 2, int32);
        fill_next_keys(1 - stage_);
      } else {
        fill_keys(v_, 0, in_.v, turn, geometry_.value_size);
      }
      std::vector<Value> scores = compute_scores();
      if (!shares_tile_) {
        await_tiles();
        fill_next_keys(0);
      }
      change_scores(scores, turn);
      weigh_values(update_softmax(scores));
    });
    await_tiles();
    report_bad_indices(code_, program_of(code_.problem()), is_bad_);
    write_result();
    return builder_.take();
  }

 private:
  Value wide(Value narrow) const { return cast(narrow, in_.keys.dtype()); }
  Value query_of(Value row) const { return tile_.first_query + row / joined_; }
  Value head_of(Value row) const { return tile_.first_head + row % joined_; }
  Value tile_row(int i) const { return subgroup_row_ + i * tile_size; }
  /// The row of each element of a tile. Those past the segment's end repeat its last.
  Value rows_in_tile(int i) const {
    return minimum(tile_.first_row + wide(tile_row(i) + fragments_.rows()), maximum(tile_.rows - 1, 0));
  }

  void start_rows() {
    is_bad_ = Variable(fragments_.filled(0) != 0);
    for (int i = 0; i < tiling_.row_tiles; ++i) {
      const Value row = rows_in_tile(i);
      const Value highest = in_.first_peak(head_of(row), tile_.part);
      highest_.emplace_back(highest);
      weight_.emplace_back(select(highest == lowest_of(float32), fragments_.filled(0), 1));
      for (int j = 0; j < value_tiles_; ++j) sums_.emplace_back(fragments_.filled(0));
      known_.push_back(in_.scores.for_queries(tile_.sequence.batch, head_of(row), query_of(row),
                                              tile_.sequence.position_of(query_of(row))));
    }
  }

  void await_tiles() {
    lang::copy_wait(builder_, 0);
    lang::barrier(builder_);
  }

  void fill_queries() {
    const auto locate_line = [&](Value line) {
      const Value row = tile_.first_row + wide(line);
      return StagedTile::Line{
          in_.q.at(tile_.sequence.batch, head_of(row), tile_.sequence.first_query + query_of(row)),
          row < tile_.rows};
    };
    q_.fill(0, locate_line, geometry_.key_size);
  }

  void fill_keys(const StagedTile& tile, ir::Term stage, const AttentionCode::Operand& operand, Value turn,
                 std::int64_t size) {
    const bool is_paged = geometry_.page_size > 0;
    const Value first = in_.key_at(tile_.list, turn, tile_.turns.stop);
    const Value origin = is_paged ? Value() : in_.locate_key(operand, tile_.sequence, tile_.key_head, first);
    Value left = tile_.turns.stop - turn;
    if (tile_.list && has_runs_) left = select(first < 0, 0, minimum(left, tile_.sequence.keys - first));
    const auto locate_line = [&](Value line) {
      Value real = wide(line) < left;
      if (has_runs_ && !is_paged) return StagedTile::Line{origin + wide(line) * operand.strides[2], real};
      const Value key =
          has_runs_ ? first + wide(line) : in_.key_at(tile_.list, turn + wide(line), tile_.turns.stop);
      if (!has_runs_) real = real & (key >= 0) & (key < tile_.sequence.keys);
      return StagedTile::Line{in_.locate_key(operand, tile_.sequence, tile_.key_head, select(real, key, 0)),
                              real};
    };
    tile.fill(stage, locate_line, size);
    lang::copy_commit(builder_);
  }

  std::vector<Value> compute_scores() {
    std::vector<Value> scores(tiling_.row_tiles * key_tiles_, fragments_.filled(0));
    std::vector<Value> left(tiling_.row_tiles);
    for (int depth = 0; depth < geometry_.key_size; depth += tile_size) {
      for (int i = 0; i < tiling_.row_tiles; ++i)
        left[i] = q_.fragment(fragments_, Role::left, 0, tile_row(i), depth, false);
      for (int j = 0; j < key_tiles_; ++j) {
        const Value right = k_.fragment(fragments_, Role::right, stage_, j * tile_size, depth, true);
        for (int i = 0; i < tiling_.row_tiles; ++i) {
          Value& score = scores[i * key_tiles_ + j];
          score = fragments_.multiply_add(left[i], right, score);
        }
      }
    }
    return scores;
  }

  void change_scores(std::vector<Value>& scores, Value turn) {
    const Value first_key = in_.key_at(tile_.list, turn, tile_.turns.stop);
    std::vector<Value> keys;
    for (int j = 0; j < key_tiles_; ++j) {
      const Value column = wide(fragments_.columns() + j * tile_size);
      keys.push_back(has_runs_ ? first_key + column
                               : select(turn + column < tile_.turns.stop,
                                        in_.key_at(tile_.list, turn + column, tile_.turns.stop), -1));
    }
    // An index may be out of range where the score is hidden.
    if (program_of(code_.problem()).checks_indices()) hide_scores(scores, keys, first_key);
    for (int at = 0; at < std::ssize(scores); ++at) {
      const Value row = rows_in_tile(at / key_tiles_);
      const Value key = keys[at % key_tiles_];
      scores[at] =
          in_.masked(in_.rescored(scores[at], known_[at / key_tiles_], key, is_bad_), tile_.sequence.batch,
                     head_of(row), query_of(row), minimum(tile_.list ? maximum(key, 0) : key, in_.keys - 1));
    }
    hide_scores(scores, keys, first_key);
  }

  void hide_scores(std::vector<Value>& scores, const std::vector<Value>& keys, Value first_key) {
    const std::vector<Variable> cells(scores.begin(), scores.end());
    const auto hide = [&] {
      for (int at = 0; at < std::ssize(scores); ++at) {
        const Value query = query_of(rows_in_tile(at / key_tiles_));
        cells[at].set(select(in_.is_in_window(tile_.sequence, query, keys[at % key_tiles_]), scores[at],
                             lowest_of(float32)));
      }
    };
    // Only the steps at the ends of the windows pay for this.
    const Value is_at_edge =
        (first_key + tiling_.keys > in_.window(tile_.sequence, query_of(tile_.first_row)).stop) |
        (first_key < in_.window(tile_.sequence, tile_.last_query).first);
    has_runs_ ? builder_.when(is_at_edge, hide) : hide();
    for (int at = 0; at < std::ssize(scores); ++at) scores[at] = cells[at].get();
  }

  /// Rescales the running sums to the new maximum, and returns the keys' weights as left fragments.
  std::vector<Value> update_softmax(const std::vector<Value>& scores) {
    std::vector<Value> shares;
    for (int i = 0; i < tiling_.row_tiles; ++i) {
      const std::span<const Value> row = std::span(scores).subspan(i * key_tiles_, key_tiles_);
      const Value before = highest_[i].get();
      Value after = before;
      for (const Value score : row) after = maximum(after, score);
      after = fragments_.reduce_rows(Op::maximum, after);
      highest_[i].set(after);
      const Value peak = select(after == lowest_of(float32), 0, after);
      const Value rescale = in_.decay(before, peak);
      // Every element holds its row's total, so each adds a sixteenth back in.
      Value weight = weight_[i].get() * (rescale * (1.0 / tile_size));
      for (const Value score : row) {
        const Value share = in_.weight_of(score, peak);
        weight = weight + share;
        shares.push_back(fragments_.as_left(share, geometry_.dtype));
      }
      weight_[i].set(fragments_.reduce_rows(Op::add, weight));
      for (int j = 0; j < value_tiles_; ++j)
        sums_[i * value_tiles_ + j].set(sums_[i * value_tiles_ + j].get() * rescale);
    }
    return shares;
  }

  void weigh_values(const std::vector<Value>& shares) {
    for (int key = 0; key < key_tiles_; ++key) {
      for (int j = 0; j < value_tiles_; ++j) {
        const Value right = v_.fragment(fragments_, Role::right, stage_, key * tile_size,
                                        subgroup_column_ + j * tile_size, false);
        for (int i = 0; i < tiling_.row_tiles; ++i) {
          const Variable& sum = sums_[i * value_tiles_ + j];
          sum.set(fragments_.multiply_add(shares[i * key_tiles_ + key], right, sum.get()));
        }
      }
    }
  }

  void write_result() {
    const SharedResult result(builder_, float32, tiling_.rows(), result_columns(geometry_, tiling_));
    const int weight_column = value_columns(geometry_, tiling_);
    const bool has_weight = keeps_weight(geometry_, tiling_);
    for (int i = 0; i < tiling_.row_tiles; ++i) {
      const auto store = [&](ir::Term column, Value tile) {
        fragments_.store(result.array(), tile_row(i) * result.stride() + column, result.stride(), tile);
      };
      const Value weight = weight_[i].get();
      const Value inverse = select(weight == 0, 0, 1 / weight);
      for (int j = 0; j < value_tiles_; ++j)
        store(subgroup_column_ + j * tile_size, sums_[i * value_tiles_ + j].get() * inverse);
      if (!has_weight) continue;
      const Value both = select(fragments_.columns() == 0, highest_[i].get(), weight);
      builder_.when(subgroup_column_ == 0, [&] { store(weight_column, both); });
    }
    const auto write_run = [&](Value tile_row, Value column, Value values) {
      const Value head = head_of(tile_.first_row + tile_row);
      const Value query = query_of(tile_.first_row + tile_row);
      const Value row = in_.result_row(tile_.sequence, head, query);
      if (tiling_.splits_keys) {
        in_.workspace.store(in_.workspace_row(row, tile_.part) + column, values);
      } else {
        in_.finish(tile_.sequence, head, query, column, values);
      }
      if (!has_weight) return;
      builder_.when(column == 0, [&] {
        const Value at = tile_row * result.stride() + weight_column;
        const Value peak = result.array().load(at);
        in_.store_weight(row, tile_.part, peak, result.array().load(at + 1));
      });
    };
    result.for_each_run(tile_.rows - tile_.first_row, code_.index(geometry_.value_size),
                        code_.problem().lanes, write_run);
  }

  const AttentionGeometry& geometry_;
  FlashTiling tiling_;
  int joined_;
  int key_tiles_;
  int value_tiles_;  ///< Of one subgroup.
  bool shares_tile_;
  bool has_runs_;  ///< The keys of a step are consecutive.
  Builder builder_;
  FusedCode code_;
  AttentionCode in_;
  lang::Fragments fragments_;
  StagedTile q_;
  StagedTile k_;
  StagedTile v_;
  Value subgroup_row_;
  Value subgroup_column_;
  Value stage_;
  AttentionCode::Tile tile_;
  Variable is_bad_;
  std::vector<ScoreCode::Known> known_;
  std::vector<Variable> highest_;
  std::vector<Variable> weight_;
  std::vector<Variable> sums_;
};

}  // namespace

std::int64_t flash_attention_shared_bytes(const Problem& problem, const FlashTiling& tiling) {
  const AttentionGeometry& geometry = attention_of(problem);
  const int second_width =
      shares_tile(problem, tiling) ? padded(geometry.key_size) : value_columns(geometry, tiling);
  return std::max(StagedTile::bytes(tiling.rows() + tiling.keys, padded(geometry.key_size), 1) +
                      StagedTile::bytes(tiling.keys, second_width, 1),
                  SharedResult::bytes(float32, tiling.rows(), result_columns(geometry, tiling)));
}

ir::Kernel trace_flash_attention(const Problem& problem, const FlashTiling& tiling, int subgroup_size) {
  return FlashTracer(problem, tiling, subgroup_size).trace();
}

}  // namespace raddle::kernels
