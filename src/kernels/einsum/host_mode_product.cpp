#include <cstring>

#include "core/counters.h"
#include "kernels/einsum/host_mode_source.h"
#include "kernels/einsum/mode_product.h"
#include "kernels/epilogue.h"

namespace raddle::kernels {
namespace {

/// `output` takes tiles of real numbers.
void multiply_modes(const ModeGeometry& geometry, const Problem& problem, const HostOutput& output) {
  const std::int64_t parts = is_complex(geometry.dtype) ? 2 : 1;
  const HostModeSource a(geometry, 0, problem.bindings[0].address());
  const HostModeSource b(geometry, 1, problem.bindings[1].address());
  const std::int64_t m = geometry.m.size();
  const std::int64_t n = geometry.n.size() * parts;
  const HostProblem real = {
      {.source = &a}, {.source = &b}, geometry.batch.size(), m, n, geometry.k.size() * parts, {output, m, n}};
  real_dtype_of(geometry.dtype) == float64 ? multiply_doubles(real) : multiply_blocked(real, 0);
}

class HostModeProduct final : public Variant {
 public:
  std::string name() const override { return "packed"; }
  void build(const Problem& problem, runtime::Backend& backend) override {
    is_plain_ = stores_only_result(problem);
    if (!is_plain_) epilogue_.build(problem, backend);
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const ModeGeometry& geometry = routine_of<ModeProduct>(problem).geometry;
    if (is_plain_) return store_plainly(geometry, problem);
    const std::int64_t parts = is_complex(geometry.dtype) ? 2 : 1;
    epilogue_.run(problem, launcher, [&](const HostOutput& output) {
      const auto as_elements = [&](const HostTile& tile) {
        output.consume({tile.batch, tile.row, tile.column / parts, tile.rows, tile.columns / parts,
                        tile.values, tile.row_stride / parts});
      };
      multiply_modes(geometry, problem, {as_elements});
    });
  }

 private:
  /// A network has hundreds of steps, which so need no compiler.
  static void store_plainly(const ModeGeometry& geometry, const Problem& problem) {
    std::byte* result = problem.bindings[result_binding(problem)].address();
    const std::int64_t size = size_of(real_dtype_of(geometry.dtype));
    const std::int64_t rows = geometry.m.size();
    const std::int64_t row_bytes = geometry.n.size() * size_of(geometry.dtype);
    const auto copy = [&](const HostTile& tile) {
      for (std::int64_t row = 0; row < tile.rows; ++row) {
        std::memcpy(result + (tile.batch * rows + tile.row + row) * row_bytes + tile.column * size,
                    reinterpret_cast<const std::byte*>(tile.values) + row * tile.row_stride * size,
                    tile.columns * size);
      }
    };
    multiply_modes(geometry, problem, {copy, size == 4 ? reinterpret_cast<float*>(result) : nullptr});
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }

  bool is_plain_ = false;
  HostEpilogue epilogue_;
};

}  // namespace

bool suits_host_mode_product(const ModeGeometry& geometry) {
  const DType real = real_dtype_of(geometry.dtype);
  return geometry.semiring == Semiring::plus_times && (real == float32 || real == float64);
}

std::unique_ptr<Variant> host_mode_product() { return std::make_unique<HostModeProduct>(); }

}  // namespace raddle::kernels
