// A CPU's product for the dtypes that the packed float32 kernels do not take. A workgroup copies blocks of
// both operands into the order in which a register tile reads them.

#include <algorithm>

#include "core/numbers.h"
#include "kernels/contraction/gemm_kernels.h"
#include "kernels/contraction/semirings.h"

namespace raddle::kernels {
namespace {

constexpr int strip_rows = 6;
constexpr int block_depth = 128;
/// Whole strips, and whole runs of any length.
constexpr int row_multiple = 24;

class BlockedTracer {
 public:
  BlockedTracer(const Problem& problem, const Gemm& gemm, const GemmTiling& tiling, int vector_lanes)
      : builder_("blocked_gemm"),
        code_(builder_, problem),
        in_(gemm.trace(code_)),
        tiling_(tiling),
        dtype_(gemm.sizes(problem).dtype),
        semiring_(gemm.sizes(problem).semiring),
        wide_(accumulator_of(dtype_)),
        lanes_(vector_lanes * 4 / std::max(size_of(wide_), 4)),
        // Only AVX-512 has the registers for 24 sums.
        vectors_(vector_lanes >= 16 ? 4 : 2),
        left_(builder_.local(wide_, tiling.rows * block_depth)),
        right_(builder_.local(wide_, block_depth * tiling.columns)),
        sums_(builder_.local(wide_, tiling.rows * tiling.columns)) {}

  ir::Kernel take() {
    const GemmTile tile =
        in_->locate_tile(builder_.group_id(code_.problem().index_dtype), tiling_.rows, tiling_.columns);
    when_active(tile, [&] { multiply(tile); });
    return builder_.take();
  }

 private:
  int width() const { return lanes_ * vectors_; }

  /// Calls `store` on each run of the first `count` lines from `first` on. Those past `stop` repeat others.
  void for_each_run(const GemmOperand& operand, Value first, Value stop, Value count, Value k, Value depth,
                    FunctionRef<void(Value line, Value step, Value run)> store) {
    const int run = operand.layout.has_runs ? std::min({8, 16 / size_of(dtype_), width()}) : 1;
    const auto copy = [&](const GemmOperand::State& located, Value line, Value step) {
      const Value values = operand.decode(located, k + step, operand.fetch(located, k + step, run));
      store(line, step, splat(cast(cast(values, dtype_), wide_), run));
    };
    if (operand.layout.along_k) {
      return builder_.loop(0, count, 1, [&](Value line) {
        const GemmOperand::State located = operand.locate(minimum(first + line, stop - 1));
        builder_.loop(0, depth, run, [&](Value step) { copy(located, line, step); });
      });
    }
    builder_.loop(0, depth, 1, [&](Value step) {
      builder_.loop(0, count, run,
                    [&](Value line) { copy(operand.locate(minimum(first + line, stop - run)), line, step); });
    });
  }

  Value right_index(Value step, Value column) const {
    return (column & -width()) * block_depth + step * width() + (column & (width() - 1));
  }

  /// Adds one block's products to a strip of the sums.
  void multiply_strip(Value row, Value column, Value depth, FunctionRef<Value(Value, Value)> left_index) {
    const auto place = [&](int i) {
      return (row + i / vectors_) * tiling_.columns + column + i % vectors_ * lanes_;
    };
    std::vector<Variable> sums(static_cast<std::size_t>(strip_rows) * vectors_);
    for (int i = 0; i < std::ssize(sums); ++i) sums[i] = Variable(sums_.load(place(i), lanes_));
    builder_.loop(0, depth, 1, [&](Value step) {
      std::vector<Value> right(vectors_);
      for (int i = 0; i < vectors_; ++i)
        right[i] = right_.load(column * block_depth + step * width() + i * lanes_, lanes_);
      for (int i = 0; i < std::ssize(sums); ++i) {
        const Value left = left_.load(left_index(row + i / vectors_, step));
        const Value factor = right[i % vectors_];
        sums[i].set(add_product(semiring_, sums[i].get(), left, factor));
      }
    });
    for (int i = 0; i < std::ssize(sums); ++i) sums_.store(place(i), sums[i].get());
  }

  void multiply(const GemmTile& tile) {
    const auto round_up = [](Value size, int multiple) {
      return (size + (multiple - 1)) / multiple * multiple;
    };
    const Value rows = minimum(tile.row_stop - tile.row, tiling_.rows);
    const Value columns = minimum(tile.column_stop - tile.column, tiling_.columns);
    const Value padded_rows = round_up(rows, row_multiple);
    const std::unique_ptr<GemmOperand> a = in_->left(tile);
    const std::unique_ptr<GemmOperand> b = in_->right(tile);
    const auto left_index = [&](Value row, Value step) {
      return a->layout.along_k ? row * block_depth + step : step * tiling_.rows + row;
    };

    const Value zeros = splat(builder_.constant(zero_in(semiring_, wide_), wide_), lanes_);
    builder_.loop(0, padded_rows * tiling_.columns, lanes_, [&](Value at) { sums_.store(at, zeros); });
    builder_.loop(0, tile.k, block_depth, [&](Value k) {
      const Value depth = minimum(tile.k - k, block_depth);
      for_each_run(*a, tile.row, tile.row_stop, padded_rows, k, depth,
                   [&](Value row, Value step, Value run) { left_.store(left_index(row, step), run); });
      for_each_run(*b, tile.column, tile.column_stop, round_up(columns, width()), k, depth,
                   [&](Value column, Value step, Value run) {
                     if (!b->layout.along_k) return right_.store(right_index(step, column), run);
                     for (int i = 0; i < run.lanes(); ++i)
                       right_.store(right_index(step + i, column), extract(run, i));
                   });
      builder_.loop(0, columns, width(), [&](Value column) {
        builder_.loop(0, rows, strip_rows,
                      [&](Value row) { multiply_strip(row, column, depth, left_index); });
      });
    });

    const int lanes = code_.problem().lanes;
    const Value whole = columns & -lanes;
    builder_.loop(0, rows, 1, [&](Value row) {
      const auto finish = [&](Value column, int count) {
        in_->finish(tile, tile.row + row, tile.column + column,
                    sums_.load(row * tiling_.columns + column, count));
      };
      builder_.loop(0, whole, lanes, [&](Value column) { finish(column, lanes); });
      if (lanes > 1) builder_.loop(whole, columns, 1, [&](Value column) { finish(column, 1); });
    });
  }

  Builder builder_;
  FusedCode code_;
  std::unique_ptr<GemmCode> in_;
  GemmTiling tiling_;
  DType dtype_;
  Semiring semiring_;
  DType wide_;
  int lanes_;
  int vectors_;
  Array left_;
  Array right_;
  Array sums_;
};

}  // namespace

ir::Kernel trace_blocked_gemm(const Problem& problem, const Gemm& gemm, const GemmTiling& tiling,
                              int vector_lanes) {
  return BlockedTracer(problem, gemm, tiling, vector_lanes).take();
}

}  // namespace raddle::kernels
