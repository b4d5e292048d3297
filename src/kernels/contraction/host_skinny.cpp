// Products with a few rows, which are bound by reading `b`. Threads share out its columns, and also its depth
// where that keeps their reads long. Partial sums are added in a fixed order.

#include <algorithm>

#include "kernels/contraction/host_problem.h"
#include "runtime/cpu/instruction_set.h"

namespace raddle::kernels {
namespace {

class SkinnyProduct {
 public:
  explicit SkinnyProduct(const HostProblem& problem) : problem_(problem) {
    const std::int64_t element = size_of(problem.b.first.dtype);
    const double weights = static_cast<double>(problem.batches * problem.n) * static_cast<double>(problem.k);
    team_ = threads_for(weights *
                        (work_per_byte * static_cast<double>(element) + static_cast<double>(problem.m)));
    // The sums of one pass stay in the level 1 cache.
    pass_width_ = 4096 / problem.m / widest_lanes * widest_lanes;
    // So do the inputs, which dot products read again for every few columns.
    const std::int64_t max_depth = std::max<std::int64_t>(runtime::cache_sizes().level1 / 6 / problem.m, 256);
    pass_depth_ = round_up(even_piece(problem.k, problem.m > 2 ? max_depth : 16384), 32);
    const std::int64_t wanted = ceil_div(team_, problem.batches);
    if (problem.b.first.row_stride == 1) {
      width_ = widest_lanes;
    } else {
      // The most blocks that share out evenly, and still read about a kilobyte of each row.
      std::int64_t blocks = std::clamp<std::int64_t>(problem.n * element / 768, 1, wanted);
      while (wanted % blocks != 0) --blocks;
      blocks *= ceil_div(problem.n, blocks * pass_width_);
      width_ = round_up(ceil_div(problem.n, blocks), widest_lanes);
    }
    blocks_ = ceil_div(problem.n, width_);
    const std::int64_t parts =
        std::clamp<std::int64_t>(problem.k / 32, 1, std::max<std::int64_t>(wanted / blocks_, 1));
    part_depth_ = round_up(ceil_div(problem.k, parts), 32);
    parts_ = ceil_div(problem.k, part_depth_);
  }

  void run() const {
    if (parts_ > 1) return run_in_parts();
    run_tasks(problem_.batches * blocks_, team_, [this](std::int64_t first, std::int64_t stop) {
      // Neighbouring blocks make one pass, which gives the consumer longer rows.
      while (first < stop) {
        const std::int64_t block = first % blocks_;
        const std::int64_t count = std::min({stop - first, blocks_ - block, pass_width_ / width_});
        finish({first / blocks_, 0, block * width_}, std::min(count * width_, problem_.n - block * width_));
        first += count;
      }
    });
  }

 private:
  /// The sums from `first_step` up to `stop_step`, in `out`, or in scratch memory if that is null.
  HostRows sum(Corner corner, std::int64_t columns, std::int64_t first_step, std::int64_t stop_step,
               HostRows out) const {
    const std::int64_t a_stride = spread_stride(pass_depth_);
    const auto [inputs, sums] = task_arrays({problem_.m * a_stride, problem_.m * spread_stride(columns)});
    if (out.data == nullptr) out = {sums, spread_stride(columns)};
    const HostMatrix a = problem_.a.at(corner.batch);
    const HostMatrix b = problem_.b.at(corner.batch);
    for (std::int64_t step = first_step; step < stop_step; step += pass_depth_) {
      const std::int64_t depth = std::min(pass_depth_, stop_step - step);
      multiply_streaming({as_float_rows(a.from(0, step), problem_.m, depth, {inputs, a_stride}),
                          b.from(step, corner.column), out, problem_.m, columns, depth, step > first_step});
    }
    return out;
  }

  void finish(Corner corner, std::int64_t columns) const {
    problem_.deliver(corner, sum(corner, columns, 0, problem_.k, {}), problem_.m, columns);
  }

  void run_in_parts() const {
    const std::int64_t blocks = problem_.batches * blocks_;
    const std::int64_t stride = spread_stride(width_);
    const std::int64_t size = problem_.m * stride;
    float* partials = scratch(Scratch::partials, blocks * parts_ * size);
    const auto corner_of = [this](std::int64_t block) {
      return Corner{block / blocks_, 0, block % blocks_ * width_};
    };
    run_tasks(blocks * parts_, team_, [&](std::int64_t first, std::int64_t stop) {
      for (std::int64_t task = first; task < stop; ++task) {
        const Corner corner = corner_of(task / parts_);
        const std::int64_t step = task % parts_ * part_depth_;
        sum(corner, std::min(width_, problem_.n - corner.column), step,
            std::min(step + part_depth_, problem_.k), {partials + task * size, stride});
      }
    });
    const double bytes = static_cast<double>(blocks * parts_ * size * sizeof(float));
    run_tasks(blocks, threads_for(4 * work_per_byte * bytes), [&](std::int64_t first, std::int64_t stop) {
      for (std::int64_t block = first; block < stop; ++block) {
        const Corner corner = corner_of(block);
        const std::int64_t columns = std::min(width_, problem_.n - corner.column);
        const HostRows total = {partials + block * parts_ * size, stride};
        // A product with a row of ones adds the other parts to the first.
        const float one = 1;
        for (std::int64_t row = 0; row < problem_.m; ++row) {
          multiply({{&one, float32, 0, 0},
                    {total.row(row) + size, float32, size, 1},
                    total.from(row, 0),
                    1,
                    columns,
                    parts_ - 1,
                    true},
                   register_block().columns);
        }
        problem_.deliver(corner, total, problem_.m, columns);
      }
    });
  }

  const HostProblem& problem_;
  std::int64_t team_;
  std::int64_t pass_width_;
  std::int64_t pass_depth_;
  std::int64_t width_;
  std::int64_t blocks_;
  std::int64_t part_depth_;
  std::int64_t parts_;
};

}  // namespace

bool is_skinny(const HostProblem& problem) {
  const HostMatrix& b = problem.b.first;
  if (problem.m > std::max<std::int64_t>(8, register_block().lanes * 3 / 2)) return false;

  // A dot product ends in a sum across lanes, which only a long one repays.
  if (b.row_stride == 1) return problem.k >= 8 * problem.m;
  return b.column_stride == 1 && (problem.m == 1 || problem.n * problem.k > 8192);
}

void multiply_skinny(const HostProblem& problem) { SkinnyProduct(problem).run(); }

}  // namespace raddle::kernels
