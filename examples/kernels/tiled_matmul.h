#pragma once

#include <raddle/kernel.h>

namespace rd = raddle;
namespace rk = raddle::kernel;

inline void multiply_tiles(const rk::Code& code) {
  constexpr int depth = 32, stride = depth + 8;  // The padding keeps the rows in different banks.
  const rk::Input a = code.input(0), b = code.input(1);
  const rk::Output c = code.output();
  const int tile = static_cast<int>(code.constant("tile")), parts = tile / 32;
  const int subgroup = code.target().subgroup_size, threads = 4 * subgroup, lanes = a.lanes();
  const rk::Value across = ceil_div(c.columns(), tile);

  code.for_each_workgroup(ceil_div(c.rows(), tile) * across, threads, [&](const rk::Workgroup& group) {
    const rk::Value top = group.id() / across * tile, left = group.id() % across * tile;
    // Each of the four subgroups takes a quarter of the tile, as `parts` by `parts` fragments.
    const rk::Value quarter = group.thread() / subgroup;
    const auto row = [&](int i) { return quarter / 2 * (tile / 2) + 16 * (i / parts); };
    const auto column = [&](int i) { return quarter % 2 * (tile / 2) + 16 * (i % parts); };
    std::vector<rk::Accumulator> sums;
    while (std::ssize(sums) < parts * parts) sums.push_back(group.accumulator(a.dtype()));

    const rk::Array as = group.shared(a.dtype(), tile * stride), bs = group.shared(a.dtype(), tile * stride);
    code.loop(0, a.columns(), depth, [&](rk::Value k) {
      code.loop(group.thread() * lanes, tile * depth, threads * lanes, [&](rk::Value i) {
        as.store(i / depth * stride + i % depth, a.load_or({top + i / depth, k + i % depth}, 0, lanes));
        bs.store(i / depth * stride + i % depth, b.load_or({left + i / depth, k + i % depth}, 0, lanes));
      });
      group.barrier();
      for (int step = 0; step < depth; step += 16) {
        for (int i = 0; i < parts * parts; ++i) {
          sums[i].add_product(as.left_fragment(row(i) * stride + step, stride),
                              bs.right_fragment(column(i) * stride + step, stride, /*transposed=*/true));
        }
      }
      group.barrier();
    });

    const rk::Array result = group.shared(rd::float32, tile * tile);
    for (int i = 0; i < parts * parts; ++i) sums[i].store(result, row(i) * tile + column(i), tile);
    group.barrier();
    code.loop(group.thread(), tile * tile, threads, [&](rk::Value i) {
      const rk::Value m = top + i / tile, n = left + i % tile;
      code.when(m < c.rows() && n < c.columns(), [&] { c.store({m, n}, result.load(i)); });
    });
  });
}

/// `x @ weight.T`
inline rd::Tensor tiled_matmul(const rd::Tensor& x, const rd::Tensor& weight) {
  static const rk::Kernel kernel("tiled_matmul", multiply_tiles,
                                 {.variants = {{"64", {{"tile", 64}}}, {"32", {{"tile", 32}}}}});
  return kernel({x, weight}, {x.shape(0), weight.shape(0)}, x.dtype());
}
