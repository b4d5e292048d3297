#include <algorithm>
#include <numbers>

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

/// A split result has one more tile, for the logarithm of its weight.
int result_columns(const AttentionGeometry& geometry, const FlashTiling& tiling) {
  return padded(geometry.value_size) + (tiling.splits_keys ? tile_size : 0);
}

class FlashTracer {
 public:
  FlashTracer(const Problem& problem, const FlashTiling& tiling, int subgroup_size)
      : geometry_(attention_of(problem)),
        tiling_(tiling),
        sharing_(static_cast<int>(geometry_.heads / geometry_.key_heads)),
        key_tiles_(tiling.keys / tile_size),
        value_tiles_(padded(geometry_.value_size) / tile_size),
        scales_first_(geometry_.mask != MaskKind::none || geometry_.scale <= 0),
        builder_("flash_attention", tiling.subgroups * subgroup_size),
        code_(builder_, problem),
        in_(code_, tiling.splits_keys),
        fragments_(builder_, subgroup_size),
        q_(in_.q.array, tiling.rows(), padded(geometry_.key_size), 1),
        k_(in_.k.array, tiling.keys, padded(geometry_.key_size), 1),
        v_(in_.v.array, tiling.keys, padded(geometry_.value_size), 1),
        subgroup_row_(builder_.thread_id() / subgroup_size * (tiling.row_tiles * tile_size)) {}

  ir::Kernel trace() {
    locate();
    for (int i = 0; i < tiling_.row_tiles; ++i) {
      highest_.emplace_back(fragments_.filled(lowest_of(float32).as<float>()));
      weight_.emplace_back(fragments_.filled(0));
      for (int j = 0; j < value_tiles_; ++j) sums_.emplace_back(fragments_.filled(0));
    }
    fill_queries();
    fill_keys(k_, in_.k, first_key_, geometry_.key_size);
    // Values load while the scores are computed, and the next keys while the values are weighed.
    builder_.loop(first_key_, stop_key_, tiling_.keys, [&](Value key) {
      await_tiles();
      fill_keys(v_, in_.v, key, geometry_.value_size);
      std::vector<Value> scores = compute_scores();
      await_tiles();
      fill_keys(k_, in_.k, key + tiling_.keys, geometry_.key_size);
      hide_scores(scores, key);
      weigh_values(update_softmax(scores));
    });
    await_tiles();
    write_result();
    return builder_.take();
  }

 private:
  Value wide(Value narrow) const { return cast(narrow, in_.keys.dtype()); }
  Value query_of(Value row) const { return row / sharing_; }
  Value head_of(Value row) const { return key_head_ * sharing_ + row % sharing_; }
  Value tile_row(int i) const { return subgroup_row_ + i * tile_size; }

  void locate() {
    rows_ = in_.queries * sharing_;
    const Value blocks = (rows_ + (tiling_.rows() - 1)) / tiling_.rows();
    const Value group = builder_.group_id(rows_.dtype());
    // The last rows see the most keys, so they start first.
    first_row_ = (blocks - 1 - group % blocks) * tiling_.rows();
    part_ = group / blocks % in_.parts;
    const Value key_heads = in_.heads / sharing_;
    key_head_ = group / blocks / in_.parts % key_heads;
    batch_ = group / blocks / in_.parts / key_heads;
    first_key_ = part_ * in_.part_length;
    const Value last_query = query_of(minimum(first_row_ + tiling_.rows(), rows_) - 1);
    stop_key_ = minimum(first_key_ + in_.part_length, in_.visible_keys(last_query));
  }

  void await_tiles() {
    lang::copy_wait(builder_, 0);
    lang::barrier(builder_);
  }

  void fill_queries() {
    const auto locate_line = [&](Value line) {
      const Value row = first_row_ + wide(line);
      return StagedTile::Line{in_.q.at(batch_, head_of(row), query_of(row)), row < rows_};
    };
    q_.fill(0, locate_line, geometry_.key_size);
  }

  void fill_keys(const StagedTile& tile, const AttentionCode::Operand& operand, Value first,
                 std::int64_t size) {
    const Value origin = operand.at(batch_, key_head_, first);
    const Value left = stop_key_ - first;
    const auto locate_line = [&](Value line) {
      return StagedTile::Line{origin + wide(line) * operand.strides[2], wide(line) < left};
    };
    tile.fill(0, locate_line, size);
    lang::copy_commit(builder_);
  }

  std::vector<Value> compute_scores() {
    std::vector<Value> scores(tiling_.row_tiles * key_tiles_, fragments_.filled(0));
    std::vector<Value> left(tiling_.row_tiles);
    for (int depth = 0; depth < geometry_.key_size; depth += tile_size) {
      for (int i = 0; i < tiling_.row_tiles; ++i)
        left[i] = q_.fragment(fragments_, Role::left, 0, tile_row(i), depth, false);
      for (int j = 0; j < key_tiles_; ++j) {
        const Value right = k_.fragment(fragments_, Role::right, 0, j * tile_size, depth, true);
        for (int i = 0; i < tiling_.row_tiles; ++i) {
          Value& score = scores[i * key_tiles_ + j];
          score = fragments_.multiply_add(left[i], right, score);
        }
      }
    }
    return scores;
  }

  void hide_scores(std::vector<Value>& scores, Value first_key) {
    const auto row_of = [&](int at) {
      return first_row_ + wide(tile_row(at / key_tiles_) + fragments_.rows());
    };
    const auto key_of = [&](int at) {
      return first_key + wide(fragments_.columns() + at % key_tiles_ * tile_size);
    };
    std::vector<Variable> cells;
    for (int at = 0; at < std::ssize(scores); ++at) {
      if (scales_first_) {
        const Value row = minimum(row_of(at), rows_ - 1);
        scores[at] = in_.masked(scores[at] * in_.scale, batch_, head_of(row), query_of(row),
                                minimum(key_of(at), in_.keys - 1));
      }
      cells.emplace_back(scores[at]);
    }
    // Only the blocks at the end of the keys, or on the causal diagonal, pay for this.
    builder_.when(first_key + tiling_.keys > in_.visible_keys(query_of(first_row_)), [&] {
      for (int at = 0; at < std::ssize(scores); ++at) {
        const Value visible = minimum(in_.visible_keys(query_of(row_of(at))), in_.keys);
        cells[at].set(select(key_of(at) < visible, scores[at], lowest_of(float32)));
      }
    });
    for (int at = 0; at < std::ssize(scores); ++at) scores[at] = cells[at].get();
  }

  /// What is left to multiply the scores by. Folding it into the exponent saves an instruction a score.
  Value late_scale() { return scales_first_ ? builder_.constant(1, float32) : in_.scale; }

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
      const Value shift = -(select(after == lowest_of(float32), 0, after) * late_scale());
      const Value rescale = exp2(fma(before, late_scale(), shift));
      // Every element holds its row's total, so each adds a sixteenth back in.
      Value weight = weight_[i].get() * (rescale * (1.0 / tile_size));
      for (const Value score : row) {
        const Value share = exp2(fma(score, late_scale(), shift));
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
        const Value right = v_.fragment(fragments_, Role::right, 0, key * tile_size, j * tile_size, false);
        for (int i = 0; i < tiling_.row_tiles; ++i) {
          const Variable& sum = sums_[i * value_tiles_ + j];
          sum.set(fragments_.multiply_add(shares[i * key_tiles_ + key], right, sum.get()));
        }
      }
    }
  }

  void write_result() {
    const SharedResult result(builder_, float32, tiling_.rows(), result_columns(geometry_, tiling_));
    for (int i = 0; i < tiling_.row_tiles; ++i) {
      const auto store = [&](int j, Value tile) {
        fragments_.store(result.array(), tile_row(i) * result.stride() + j * tile_size, result.stride(),
                         tile);
      };
      const Value weight = weight_[i].get();
      const Value inverse = select(weight == 0, 0, 1 / weight);
      for (int j = 0; j < value_tiles_; ++j) store(j, sums_[i * value_tiles_ + j].get() * inverse);
      if (tiling_.splits_keys)
        store(value_tiles_, fma(highest_[i].get(), late_scale(), log(weight) * std::numbers::log2e));
    }
    const auto write_run = [&](Value tile_row, Value column, Value values) {
      const Value row = first_row_ + tile_row;
      const Value batch = batch_ * in_.heads + head_of(row);
      if (!tiling_.splits_keys) return finish_run(code_, batch, query_of(row), column, values);
      const Value start = in_.workspace_row(batch * in_.queries + query_of(row), part_);
      in_.workspace.store(start + column, values);
      builder_.when(column == 0, [&] {
        in_.workspace.store(start + geometry_.value_size,
                            result.array().load(tile_row * result.stride() + value_tiles_ * tile_size));
      });
    };
    result.for_each_run(rows_ - first_row_, code_.index(geometry_.value_size), code_.problem().lanes,
                        write_run);
  }

  const AttentionGeometry& geometry_;
  FlashTiling tiling_;
  int sharing_;  ///< Query heads for each key head.
  int key_tiles_;
  int value_tiles_;
  bool scales_first_;
  Builder builder_;
  FusedCode code_;
  AttentionCode in_;
  lang::Fragments fragments_;
  StagedTile q_;
  StagedTile k_;
  StagedTile v_;
  Value subgroup_row_;
  Value rows_;
  Value first_row_;
  Value part_;
  Value key_head_;
  Value batch_;
  Value first_key_;
  Value stop_key_;
  std::vector<Variable> highest_;
  std::vector<Variable> weight_;
  std::vector<Variable> sums_;
};

}  // namespace

std::int64_t flash_attention_shared_bytes(const AttentionGeometry& geometry, const FlashTiling& tiling) {
  return std::max(StagedTile::bytes(tiling.rows() + tiling.keys, padded(geometry.key_size), 1) +
                      StagedTile::bytes(tiling.keys, padded(geometry.value_size), 1),
                  SharedResult::bytes(float32, tiling.rows(), result_columns(geometry, tiling)));
}

ir::Kernel trace_flash_attention(const Problem& problem, const FlashTiling& tiling, int subgroup_size) {
  return FlashTracer(problem, tiling, subgroup_size).trace();
}

}  // namespace raddle::kernels
