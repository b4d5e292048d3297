// Flash attention with no matrix instructions. Both products go through shared memory a chunk at a time, so
// the head's size does not bound them, and each thread keeps a few rows by a few columns in registers.

#include <algorithm>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/attention/attention_kernels.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

/// What a thread reads of shared memory at once. Lines are padded by as much, which moves each to other
/// banks.
constexpr int run = 4;

int depth_chunk(const AttentionGeometry& geometry) {
  return static_cast<int>(std::min<std::int64_t>(round_up(geometry.key_size, 2 * run), 32));
}
int value_width(const Problem& problem, const AttentionTiling& tiling) {
  return static_cast<int>(
      round_up(attention_of(problem).value_size, tiling.team * std::min(problem.lanes, run)));
}

class TiledTracer {
 public:
  TiledTracer(const Problem& problem, const AttentionTiling& tiling, int subgroup_size)
      : geometry_(attention_of(problem)),
        tiling_(tiling),
        wide_(accumulator_of(geometry_.dtype)),
        joined_(static_cast<int>(geometry_.joined_heads())),
        thread_keys_(tiling.keys / tiling.team),
        lanes_(std::min(problem.lanes, run)),
        value_width_(value_width(problem, tiling)),
        builder_("tiled_attention", tiling.threads()),
        code_(builder_, problem),
        in_(code_, false, false),
        team_(builder_, subgroup_size, {.size = tiling.team, .teams = tiling.teams}, problem.index_dtype),
        rank_(builder_.thread_id() % tiling.team),
        first_line_(builder_.thread_id() / tiling.team * tiling.thread_rows) {}

  ir::Kernel trace() {
    const std::array<Value, 3> counts = code_.next_arguments<3>();
    tile_ =
        in_.locate_tile(builder_.group_id(in_.keys.dtype()), counts, tiling_.rows(), joined_, tiling_.keys);
    is_bad_ = Variable(builder_.constant(false, bool_));
    for (int i = 0; i < tiling_.thread_rows; ++i) start_row(i);
    const Array weights = builder_.shared(wide_, tiling_.rows() * (tiling_.keys + run), 2);
    builder_.loop(tile_.turns.first, tile_.turns.stop, tiling_.keys, [&](Value turn) {
      compute_scores(turn);
      for (int i = 0; i < tiling_.thread_rows; ++i) weigh_row(i, turn, weights);
      weigh_values(turn, weights);
    });
    report_bad_indices(code_, program_of(code_.problem()), is_bad_);
    for (int i = 0; i < tiling_.thread_rows; ++i) write_row(i);
    return builder_.take();
  }

 private:
  struct Row {
    Value head;
    Value query;
    ScoreCode::Known known;
    Variable peak;
    Variable total;  ///< Of this thread's keys.
    std::vector<Variable> scores;
    std::vector<Variable> sums;
  };
  struct Line {
    Value start;
    Value is_real;
  };

  Value index(Value narrow) const { return cast(narrow, in_.keys.dtype()); }
  /// Lines past the segment's end repeat its last.
  Value row_at(Value line) const {
    return minimum(tile_.first_row + index(line), maximum(tile_.rows - 1, 0));
  }
  Value head_of(Value row) const { return tile_.first_head + row % joined_; }
  Value query_of(Value row) const { return tile_.first_query + row / joined_; }
  Value column_of(int item) const { return (rank_ + item * tiling_.team) * lanes_; }

  void start_row(int i) {
    Row& row = rows_.emplace_back();
    row.head = head_of(row_at(first_line_ + i));
    row.query = query_of(row_at(first_line_ + i));
    row.known = in_.scores.for_queries(tile_.sequence.batch, row.head, row.query,
                                       tile_.sequence.position_of(row.query));
    const Value zero = builder_.constant(0, wide_);
    row.peak = Variable(in_.first_peak(row.head, tile_.part));
    row.total = Variable(select((row.peak.get() == lowest_of(wide_)) | (rank_ != 0), zero, 1));
    for (int item = 0; item < value_width_ / (tiling_.team * lanes_); ++item)
      row.sums.emplace_back(splat(zero, lanes_));
  }

  Line locate_key(const AttentionCode::Operand& operand, Value turn) const {
    const Value key = in_.key_at(tile_.list, turn, tile_.turns.stop);
    const Value is_real = (turn < tile_.turns.stop) & (key >= 0) & (key < tile_.sequence.keys);
    return {in_.locate_key(operand, tile_.sequence, tile_.key_head, select(is_real, key, 0)), is_real};
  }

  /// Copies `width` columns from `first` on, and zeros for those past `size`.
  void stage(Array shared, int lines, int width, Array global, FunctionRef<Line(Value)> locate, Value first,
             std::int64_t size) {
    const int piece =
        has_aligned_operands(code_.problem()) ? std::min(run, piece_bytes / size_of(geometry_.dtype)) : 1;
    const int pieces = lines * width / piece;
    const int batch = std::min(8, static_cast<int>(ceil_div(pieces, tiling_.threads())));
    builder_.loop(builder_.thread_id(), pieces, batch * tiling_.threads(), [&](Value start) {
      std::vector<std::pair<Value, Value>> loaded;
      for (int pass = 0; pass < batch; ++pass) {
        const Value at = minimum(start + pass * tiling_.threads(), pieces - 1) * piece;
        const Line line = locate(at / width);
        const Value column = first + index(at % width);
        const Value is_real = line.is_real & (column < size);
        const Value values = cast(global.load(select(is_real, line.start + column, 0), piece), wide_);
        loaded.emplace_back(at / width * (width + run) + at % width, select(is_real, values, 0));
      }
      for (int pass = 0; pass < batch; ++pass) {
        const auto store = [&] { shared.store(loaded[pass].first, loaded[pass].second); };
        const bool is_whole = pieces % (batch * tiling_.threads()) == 0;
        is_whole ? store() : builder_.when(start + pass * tiling_.threads() < pieces, store);
      }
    });
  }

  void compute_scores(Value turn) {
    const int chunk = depth_chunk(geometry_);
    const Array queries = builder_.shared(wide_, tiling_.rows() * (chunk + run), 1);
    const Array keys = builder_.shared(wide_, tiling_.keys * (chunk + run), 1);
    for (Row& row : rows_) {
      for (int j = 0; j < thread_keys_; ++j) row.scores.emplace_back(builder_.constant(0, wide_));
    }
    const auto locate_query = [&](Value line) {
      const Value row = row_at(line);
      return Line{in_.q.at(tile_.sequence.batch, head_of(row), tile_.sequence.first_query + query_of(row)),
                  builder_.constant(true, bool_)};
    };
    const auto locate_line = [&](Value line) { return locate_key(in_.k, turn + index(line)); };
    builder_.loop(code_.index(0), geometry_.key_size, chunk, [&](Value first) {
      stage(queries, tiling_.rows(), chunk, in_.q.array, locate_query, first, geometry_.key_size);
      stage(keys, tiling_.keys, chunk, in_.k.array, locate_line, first, geometry_.key_size);
      lang::barrier(builder_);
      builder_.loop(builder_.constant(0, int32), chunk, run, [&](Value depth) {
        std::vector<Value> left(rows_.size());
        for (int i = 0; i < std::ssize(left); ++i)
          left[i] = queries.load((first_line_ + i) * (chunk + run) + depth, run);
        for (int j = 0; j < thread_keys_; ++j) {
          const Value right = keys.load((rank_ + j * tiling_.team) * (chunk + run) + depth, run);
          for (int i = 0; i < std::ssize(left); ++i) {
            Value score = rows_[i].scores[j].get();
            for (int lane = 0; lane < run; ++lane)
              score = fma(extract(left[i], lane), extract(right, lane), score);
            rows_[i].scores[j].set(score);
          }
        }
      });
      lang::barrier(builder_);
    });
  }

  void weigh_row(int i, Value first_turn, Array weights) {
    Row& row = rows_[i];
    const Scalar hidden = lowest_of(wide_);
    const Value before = row.peak.get();
    Value after = before;
    std::vector<Value> scores(thread_keys_);
    for (int j = 0; j < thread_keys_; ++j) {
      const Value turn = first_turn + index(rank_ + j * tiling_.team);
      const Value key = in_.key_at(tile_.list, turn, tile_.turns.stop);
      const Value is_shown = (turn < tile_.turns.stop) & in_.is_in_window(tile_.sequence, row.query, key);
      const Value score =
          in_.rescored(select(is_shown, row.scores[j].get(), hidden), row.known, key, is_bad_);
      scores[j] = select(
          is_shown, in_.masked(score, tile_.sequence.batch, row.head, row.query, select(is_shown, key, 0)),
          hidden);
      after = maximum(after, scores[j]);
    }
    after = team_.reduce(Op::maximum, after);
    row.peak.set(after);
    const Value peak = select(after == hidden, 0, after);
    const Value rescale = in_.decay(before, peak);
    Value total = row.total.get() * rescale;
    for (int j = 0; j < thread_keys_; ++j) {
      const Value weight = in_.weight_of(scores[j], peak);
      total = total + weight;
      weights.store((first_line_ + i) * (tiling_.keys + run) + rank_ + j * tiling_.team, weight);
    }
    row.total.set(total);
    for (const Variable& sum : row.sums) sum.set(sum.get() * rescale);
  }

  void weigh_values(Value turn, Array weights) {
    const int chunk = tiling_.value_keys;
    const Array values = builder_.shared(wide_, chunk * (value_width_ + run), 2);
    builder_.loop(builder_.constant(0, int32), tiling_.keys, chunk, [&](Value first) {
      const auto locate_line = [&](Value line) { return locate_key(in_.v, turn + index(first + line)); };
      stage(values, chunk, value_width_, in_.v.array, locate_line, code_.index(0), geometry_.value_size);
      lang::barrier(builder_);
      builder_.loop(builder_.constant(0, int32), chunk, run, [&](Value key) {
        std::vector<Value> left(rows_.size());
        for (int i = 0; i < std::ssize(left); ++i)
          left[i] = weights.load((first_line_ + i) * (tiling_.keys + run) + first + key, run);
        for (int lane = 0; lane < run; ++lane) {
          for (int item = 0; item < std::ssize(rows_[0].sums); ++item) {
            const Value right = values.load((key + lane) * (value_width_ + run) + column_of(item), lanes_);
            for (int i = 0; i < std::ssize(left); ++i)
              rows_[i].sums[item].set(fma(extract(left[i], lane), right, rows_[i].sums[item].get()));
          }
        }
      });
      lang::barrier(builder_);
    });
  }

  void write_row(int i) {
    const Row& row = rows_[i];
    const Value total = team_.reduce(Op::add, row.total.get());
    const Value inverse = select(total == 0, 0, 1 / total);
    builder_.when(tile_.first_row + index(first_line_ + i) < tile_.rows, [&] {
      for (int item = 0; item < std::ssize(row.sums); ++item) {
        builder_.when(column_of(item) < geometry_.value_size, [&] {
          in_.finish(tile_.sequence, row.head, row.query, index(column_of(item)),
                     row.sums[item].get() * inverse);
        });
      }
      builder_.when(rank_ == 0, [&] {
        in_.store_log_sum_exp(in_.result_row(tile_.sequence, row.head, row.query), row.peak.get(), total);
      });
    });
  }

  const AttentionGeometry& geometry_;
  AttentionTiling tiling_;
  DType wide_;
  int joined_;
  int thread_keys_;
  int lanes_;
  int value_width_;
  Builder builder_;
  FusedCode code_;
  AttentionCode in_;
  lang::Team team_;
  Value rank_;
  Value first_line_;
  AttentionCode::Tile tile_;
  Variable is_bad_;
  std::vector<Row> rows_;
};

}  // namespace

std::int64_t tiled_attention_shared_bytes(const Problem& problem, const AttentionTiling& tiling,
                                          int subgroup_size) {
  const AttentionGeometry& geometry = attention_of(problem);
  const int for_scores = (tiling.rows() + tiling.keys) * (depth_chunk(geometry) + run);
  const int for_sums =
      tiling.rows() * (tiling.keys + run) + tiling.value_keys * (value_width(problem, tiling) + run);
  const int for_reductions = subgroup_size < tiling.team ? 2 * tiling.thread_rows * tiling.threads() : 0;
  return std::int64_t{std::max(for_scores, for_sums) + for_reductions} *
         size_of(accumulator_of(geometry.dtype));
}

ir::Kernel trace_tiled_attention(const Problem& problem, const AttentionTiling& tiling, int subgroup_size) {
  return TiledTracer(problem, tiling, subgroup_size).trace();
}

}  // namespace raddle::kernels
