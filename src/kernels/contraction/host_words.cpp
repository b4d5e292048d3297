#include "kernels/contraction/host_words.h"

#include <algorithm>

#include "kernels/contraction/host_tiling.h"
#include "runtime/cpu/instruction_set.h"

namespace raddle::kernels {
namespace {

constexpr std::int64_t strip_rows = 2 * square_side;

struct Blocking {
  std::int64_t depth_bytes;
  // Shares of the level 2 cache, in eighths.
  std::int64_t block_eighths;
  std::int64_t sums_eighths;
  std::int64_t tiles_per_thread;
};

constexpr std::array<Blocking, blocking_count> blockings = {
    {{2048, 2, 2, 1}, {1024, 2, 4, 1}, {4096, 4, 2, 1}, {8192, 4, 2, 1}, {2048, 2, 2, 4}}};

TileRules rules_for(const HostProblem& problem, const WordKernel& kernel, Blocking blocking) {
  const std::int64_t size = size_of(problem.a.first.dtype);
  const std::int64_t eighth = runtime::cache_sizes().level2 / 8;
  const std::int64_t depth_bytes =
      round_up(even_piece(problem.k * size, blocking.depth_bytes), square_side * 4);
  const auto within = [](std::int64_t lines, std::int64_t most) {
    return std::clamp(lines / strip_rows * strip_rows, strip_rows, most);
  };
  const std::int64_t columns = within(eighth * blocking.block_eighths / depth_bytes, 1024);
  // A tile of one block keeps only a strip of its sums.
  const std::int64_t rows =
      depth_bytes >= problem.k * size
          ? problem.m
          : within(eighth * blocking.sums_eighths / 4 / std::min(columns, problem.n), 2048);
  const auto bytes = static_cast<double>(size);
  return {.block = kernel.block,
          .row_unit = square_side,
          .max_rows = rows,
          .max_columns = columns,
          .depth = depth_bytes / size,
          .tiles_per_thread = blocking.tiles_per_thread,
          .multiply_cost = kernel.cost,
          .a_cost = bytes * (problem.a.first.column_stride == 1 ? 4 : 10),
          .b_cost = bytes * (problem.b.first.column_stride == 1 ? 6 : 8)};
}

class WordWorker final : public TileWorker {
 public:
  WordWorker(const HostProblem& problem, const Tiling& tiling, const WordKernel& kernel)
      : TileWorker(problem, tiling, strip_rows, false), kernel_(kernel), dtype_(problem.a.first.dtype) {
    const std::int64_t band = band_stride(squares_for(dtype_, tiling.depth));
    const std::int64_t sums_stride = spread_stride(tiling.columns);
    const auto [b, a, sums] =
        task_arrays({tiling.columns / square_side * band, 2 * band, sums_rows_ * sums_stride});
    b_ = b;
    a_ = a;
    sums_ = {sums, sums_stride};
  }

 private:
  void pack_b(const Part& block) const override {
    pack_squares(b_of(block).transposed(), block.columns, block.depth, SquareOrder::by_words, kernel_.flipped,
                 b_);
  }

  std::int64_t turns(const Part& strip) const override {
    return ceil_div(strip.rows, kernel_.block.rows) * ceil_div(strip.columns, kernel_.block.columns) *
           squares_for(dtype_, strip.depth);
  }

  void multiply_strip(const Part& strip, HostRows out, Lookahead& lookahead) const override {
    pack_squares(a_of(strip), strip.rows, strip.depth, SquareOrder::by_lines, 0, a_);
    kernel_.multiply(
        {a_, b_, out, strip.rows, strip.columns, squares_for(dtype_, strip.depth), strip.step > 0},
        lookahead);
  }

  const WordKernel& kernel_;
  DType dtype_;
  float* a_;
  float* b_;
};

}  // namespace

void multiply_words(const HostProblem& problem, const WordKernel& kernel, int blocking) {
  const auto [oriented, tiling] = choose_orientation(
      problem, [&](const HostProblem& way) { return rules_for(way, kernel, blockings.at(blocking)); });
  TileWorker::run_all<WordWorker>(oriented, tiling, kernel);
}

}  // namespace raddle::kernels
