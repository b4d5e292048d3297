#include <algorithm>
#include <numeric>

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

/// Whether the tile of keys also serves as the tile of values.
bool shares_tile(const Problem& problem, const FlashTiling& tiling) {
  const AttentionGeometry& geometry = attention_of(problem);
  return has_values_in_keys(problem) && value_columns(geometry, tiling) <= padded(geometry.key_size);
}

/// A shared tile cannot take turns with itself.
int stages_of(const Problem& problem, const FlashTiling& tiling) {
  return std::max(tiling.stages, shares_tile(problem, tiling) ? 2 : 1);
}

/// The padding moves each row of a column group's scores to other banks.
int share_stride(const FlashTiling& tiling) { return tiling.keys + 8; }
std::int64_t share_elements(const FlashTiling& tiling) {
  return tiling.splits_scores ? tiling.column_groups * tiling.rows() * share_stride(tiling) : 0;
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
        stages_(stages_of(problem, tiling)),
        depth_tiles_(padded(geometry_.key_size) / tile_size /
                     (tiling.splits_scores ? tiling.column_groups : 1)),
        has_runs_(!geometry_.is_sparse() || geometry_.block_keys % tiling.keys == 0),
        builder_("flash_attention", tiling.subgroups * subgroup_size),
        code_(builder_, problem),
        in_(code_, tiling.splits_keys, can_scale_late(problem)),
        fragments_(builder_, subgroup_size),
        q_(in_.q.array, tiling.rows(), padded(geometry_.key_size), 1),
        k_(in_.k.array, tiling.keys, padded(geometry_.key_size), stages_),
        v_(shares_tile_ ? k_
                        : StagedTile(in_.v.array, tiling.keys, value_columns(geometry_, tiling), stages_)),
        subgroup_row_(builder_.thread_id() / (subgroup_size * tiling.column_groups) *
                      (tiling.row_tiles * tile_size)),
        column_group_(tiling.column_groups == 1
                          ? builder_.constant(0, int32)
                          : builder_.thread_id() / subgroup_size % tiling.column_groups),
        subgroup_column_(column_group_ * (value_tiles_ * tile_size)) {}

  ir::Kernel trace() {
    const std::array<Value, 3> counts = code_.next_arguments<3>();
    tile_ =
        in_.locate_tile(builder_.group_id(in_.keys.dtype()), counts, tiling_.rows(), joined_, tiling_.keys);
    start_rows();
    fill_queries();
    stages_ > 1 ? attend_in_stages() : attend_by_turns();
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

  /// Values load while the scores are computed, and the next keys while the values are weighed.
  void attend_by_turns() {
    const auto fill = [&](const StagedTile& tile, const AttentionCode::Operand& operand, Value turn,
                          std::int64_t size) {
      fill_keys(tile, 0, operand, turn, size);
      lang::copy_commit(builder_);
    };
    stage_ = builder_.constant(0, int32);
    fill(k_, in_.k, tile_.turns.first, geometry_.key_size);
    builder_.loop(tile_.turns.first, tile_.turns.stop, tiling_.keys, [&](Value turn) {
      await_tiles();
      fill(v_, in_.v, turn, geometry_.value_size);
      std::vector<Value> scores = compute_scores();
      await_tiles();
      fill(k_, in_.k, turn + tiling_.keys, geometry_.key_size);
      weigh(scores, turn);
    });
  }

  void attend_in_stages() {
    const auto fill = [&](ir::Term stage, Value turn) {
      fill_keys(k_, stage, in_.k, turn, geometry_.key_size);
      if (!shares_tile_) fill_keys(v_, stage, in_.v, turn, geometry_.value_size);
      lang::copy_commit(builder_);
    };
    const int ahead = stages_ - 1;
    for (int stage = 0; stage < ahead; ++stage) fill(stage, tile_.turns.first + stage * tiling_.keys);
    hold_queries(ahead - 1);
    builder_.loop(tile_.turns.first, tile_.turns.stop, tiling_.keys, [&](Value turn) {
      await_tiles(ahead - 1);
      stage_ = cast((turn - tile_.turns.first) / tiling_.keys % stages_, int32);
      fill(select(stage_ == 0, ahead, stage_ - 1), turn + ahead * tiling_.keys);
      std::vector<Value> scores = compute_scores();
      weigh(scores, turn);
    });
  }

  void weigh(std::vector<Value>& scores, Value turn) {
    change_scores(scores, turn);
    weigh_values(update_softmax(scores));
  }

  void await_tiles(int pending = 0) {
    lang::copy_wait(builder_, pending);
    lang::barrier(builder_);
  }

  Value depth_of(int tile) const {
    const Value first = tiling_.splits_scores ? column_group_ * depth_tiles_ : column_group_ * 0;
    return (first + tile) * tile_size;
  }

  Value query_fragment(int i, int depth) const {
    if (!held_queries_.empty()) return held_queries_[depth];
    return q_.fragment(fragments_, Role::left, 0, tile_row(i), depth_of(depth), false);
  }

  /// Keeps the queries in registers, if the sums leave room.
  void hold_queries(int pending) {
    constexpr int most_half_tiles = 26;
    if (tiling_.row_tiles > 1 || depth_tiles_ + 2 * value_tiles_ > most_half_tiles) return;
    await_tiles(pending);
    std::vector<Value> held(depth_tiles_);
    for (int depth = 0; depth < depth_tiles_; ++depth) held[depth] = query_fragment(0, depth);
    held_queries_ = std::move(held);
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
    const Value first = in_.key_at(tile_.list, turn, tile_.turns.stop);
    Value left = tile_.turns.stop - turn;
    if (tile_.list && has_runs_) left = select(first < 0, 0, minimum(left, tile_.sequence.keys - first));
    const auto locate = [&](Value key, Value real) {
      return in_.locate_key(operand, tile_.sequence, tile_.key_head, select(real, key, 0));
    };
    // Where line 0 would be, for each run of lines that lie evenly in memory.
    const int run = even_lines();
    std::vector<Value> origins;
    for (int line = 0; run > 0 && line < tiling_.keys; line += run) {
      const Value start = geometry_.page_size > 0
                              ? locate(first + line, left > line)
                              : in_.locate_key(operand, tile_.sequence, tile_.key_head, first);
      origins.push_back(start - operand.strides[2] * line);
    }
    const auto locate_line = [&](Value line) {
      Value real = wide(line) < left;
      if (run > 0) {
        Value origin = origins[0];
        for (int i = 1; i < std::ssize(origins); ++i) origin = select(line < i * run, origin, origins[i]);
        return StagedTile::Line{origin + wide(line) * operand.strides[2], real};
      }
      const Value key =
          has_runs_ ? first + wide(line) : in_.key_at(tile_.list, turn + wide(line), tile_.turns.stop);
      if (!has_runs_) real = real & (key >= 0) & (key < tile_.sequence.keys);
      return StagedTile::Line{locate(key, real), real};
    };
    tile.fill(stage, locate_line, size);
  }

  /// How many of a step's keys are sure to lie evenly in memory, or 0 if each is better located by itself.
  int even_lines() const {
    if (!has_runs_) return 0;
    const auto lines = static_cast<int>(std::gcd<std::int64_t>(tiling_.keys, geometry_.page_size));
    // A window starts anywhere in a page.
    const bool is_aligned = geometry_.page_size == 0 || !geometry_.before;
    return is_aligned && lines >= tile_size ? lines : 0;
  }

  std::vector<Value> compute_scores() {
    std::vector<Value> scores(tiling_.row_tiles * key_tiles_, fragments_.filled(0));
    std::vector<Value> left(tiling_.row_tiles);
    for (int depth = 0; depth < depth_tiles_; ++depth) {
      for (int i = 0; i < tiling_.row_tiles; ++i) left[i] = query_fragment(i, depth);
      for (int j = 0; j < key_tiles_; ++j) {
        const Value right =
            k_.fragment(fragments_, Role::right, stage_, j * tile_size, depth_of(depth), true);
        for (int i = 0; i < tiling_.row_tiles; ++i) {
          Value& score = scores[i * key_tiles_ + j];
          score = fragments_.multiply_add(left[i], right, score);
        }
      }
    }
    if (tiling_.splits_scores) add_shares(scores);
    return scores;
  }

  /// Every column group adds them in the same order, so all get the same scores.
  void add_shares(std::vector<Value>& scores) {
    const int stride = share_stride(tiling_);
    const int group_elements = tiling_.rows() * stride;
    const Array shares = builder_.shared(float32, share_elements(tiling_), 1);
    const auto place = [&](int at) {
      return tile_row(at / key_tiles_) * stride + at % key_tiles_ * tile_size;
    };
    for (int at = 0; at < std::ssize(scores); ++at)
      fragments_.store(shares, place(at) + column_group_ * group_elements, stride, scores[at]);
    lang::barrier(builder_);
    const Value row = fragments_.rows() * stride;
    const Value within = row + fragments_.columns();
    for (int at = 0; at < std::ssize(scores); ++at) {
      const Value first = within + place(at);
      scores[at] = shares.load(first);
      for (int group = 1; group < tiling_.column_groups; ++group)
        scores[at] = scores[at] + shares.load(first + group * group_elements);
    }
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
  int stages_;
  int depth_tiles_;  ///< Of one subgroup.
  bool has_runs_;    ///< The keys of a step are consecutive.
  Builder builder_;
  FusedCode code_;
  AttentionCode in_;
  lang::Fragments fragments_;
  StagedTile q_;
  StagedTile k_;
  StagedTile v_;
  Value subgroup_row_;
  Value column_group_;
  Value subgroup_column_;
  Value stage_;
  AttentionCode::Tile tile_;
  std::vector<Value> held_queries_;
  Variable is_bad_;
  std::vector<ScoreCode::Known> known_;
  std::vector<Variable> highest_;
  std::vector<Variable> weight_;
  std::vector<Variable> sums_;
};

}  // namespace

std::int64_t flash_attention_shared_bytes(const Problem& problem, const FlashTiling& tiling) {
  const AttentionGeometry& geometry = attention_of(problem);
  const int stages = stages_of(problem, tiling);
  const std::int64_t value_bytes =
      shares_tile(problem, tiling) ? 0
                                   : StagedTile::bytes(tiling.keys, value_columns(geometry, tiling), stages);
  return std::max(StagedTile::bytes(tiling.rows() + tiling.keys * stages, padded(geometry.key_size), 1) +
                      value_bytes + share_elements(tiling) * size_of(float32),
                  SharedResult::bytes(float32, tiling.rows(), result_columns(geometry, tiling)));
}

ir::Kernel trace_flash_attention(const Problem& problem, const FlashTiling& tiling, int subgroup_size) {
  return FlashTracer(problem, tiling, subgroup_size).trace();
}

}  // namespace raddle::kernels
