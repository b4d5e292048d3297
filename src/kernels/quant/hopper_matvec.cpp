// Hopper's product of a few rows with 4-bit codes.

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.h"
#include "core/counters.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/epilogue.h"
#include "kernels/quant/packed_product.h"

namespace raddle::kernels {
namespace {

constexpr std::string_view matvec_source =
#include "kernels/quant/hopper_matvec.cu.inc"
    ;

constexpr int warp_threads = 32;
constexpr int warp_columns = 16;
constexpr int group_codes = 32;
constexpr int block_codes = 256;
constexpr int most_rows = 32;
constexpr std::int64_t unit_shared_bytes = 228 << 10;
constexpr std::int64_t reserved_shared_bytes = 1 << 10;  ///< For each workgroup.

struct Tiling {
  int column_warps = 1;
  int depth_warps = 1;
  int stages = 2;

  int warps() const { return column_warps * depth_warps; }
};

/// Of `Shared` in hopper_matvec.cu.
std::int64_t shared_bytes_of(const PackedProduct& product, const Tiling& tiling) {
  constexpr int factor_pieces = 6 * warp_columns;
  const std::int64_t line_pieces = round_up(tiling.depth_warps * (product.right.layout.is_gguf() ? 9 : 8), 8);
  const std::int64_t codes = line_pieces * tiling.column_warps * warp_columns;
  const std::int64_t plain = power_of_two_above(product.m) * tiling.depth_warps * block_codes / 8;
  return (tiling.stages * (codes + plain) + std::int64_t{tiling.warps()} * factor_pieces) * piece_bytes;
}

/// How many workgroups a multiprocessor should hold. A launch that starts early fills the first that have
/// room and leaves the others idle, so it is no more than an even share.
std::int64_t resident_groups_of(const PackedProduct& product, const Tiling& tiling, int compute_units) {
  // With fewer than 80 registers a thread, Q4_K spills.
  const int most_warps = product.right.layout.is_gguf() ? 24 : 32;
  const std::int64_t groups = ceil_div(size_class(product.n), tiling.column_warps * warp_columns);
  return std::min({unit_shared_bytes / (shared_bytes_of(product, tiling) + reserved_shared_bytes),
                   std::int64_t{most_warps / tiling.warps()}, ceil_div(groups, compute_units)});
}

DType zero_point_dtype(const Problem& problem) {
  return product_of(problem).right.layout.has_zero_points ? problem.operand_dtypes.back() : uint8;
}

DType scale_dtype(const Problem& problem) {
  return product_of(problem).right.layout.has_scales ? problem.operand_dtypes[2] : float32;
}

bool suits(const Problem& problem, const runtime::Capabilities& capabilities) {
  const PackedProduct& product = product_of(problem);
  const PackedLayout& right = product.right.layout;
  // Bytes less a code are exact in either 16-bit float.
  const bool has_exact_codes = size_of(zero_point_dtype(problem)) == 1 &&
                               (right.format == Format::uint4 || right.format == Format::q4_k ||
                                (right.format == Format::int4 && !right.has_zero_points));
  return suits_hopper(product, capabilities) && !product.left.layout.format &&
         is_narrow_float(product.dtype) && product.m <= most_rows && has_exact_codes &&
         right.longest_run(group_codes) == group_codes && right.row_bytes % piece_bytes == 0 &&
         (scale_dtype(problem) == float32 || is_narrow_float(scale_dtype(problem)));
}

std::string source_of(const Problem& problem, const Tiling& tiling, std::int64_t resident_groups) {
  const PackedProduct& product = product_of(problem);
  const PackedLayout& right = product.right.layout;
  const DType scales = scale_dtype(problem);
  std::string source = text(
      "#define RD_OPERAND_TYPE \"{}\"\n#define RD_FORMAT {}\n#define RD_VALUES values{}\n"
      "#define RD_WIDEN_SCALE {}\nusing Scale = {};\nusing ZeroPoint = {};\n",
      product.dtype == bfloat16 ? "bf16" : "f16", right.is_gguf() ? "Q4KFormat" : "PlainFormat",
      problem.lanes == 1 ? "[0]" : "", scales == float32 ? "" : text("rd_from_{}", scales),
      scales == float32 ? "f32" : "u16", zero_point_dtype(problem) == int8 ? "i8" : "u8");
  source += text("using Index = u{};\n", 8 * size_of(problem.index_dtype));
  const auto define = [&](std::string_view name, std::int64_t value) {
    source += text("constexpr int {} = {};\n", name, value);
  };
  define("is_bfloat16", product.dtype == bfloat16);
  define("is_q4_k", right.is_gguf());
  define("is_signed", right.format == Format::int4);
  define("high_nibble_first", right.high_nibble_first);
  define("has_scales", right.has_scales);
  define("has_zero_points", right.has_zero_points);
  define("row_bytes", right.row_bytes);
  define("scale_rows", std::min(right.block_rows, power_of_two_above(product.n)));
  define("scale_groups", ceil_div(std::min(right.block_columns, product.k), group_codes));
  define("row_scales", ceil_div(product.k, right.block_columns));
  define("depth", product.k);
  // The key fixes the power of two above m.
  define("rows", power_of_two_above(product.m));
  define("lanes", problem.lanes);
  define("column_warps", tiling.column_warps);
  define("depth_warps", tiling.depth_warps);
  define("stage_count", tiling.stages);
  define("shared_bytes", shared_bytes_of(product, tiling));
  define("resident_groups", resident_groups);
  return source.append(matvec_source);
}

class HopperMatvec final : public Variant {
 public:
  explicit HopperMatvec(const Tiling& tiling) : tiling_(tiling) {}

  std::string name() const override {
    return text("hopper matvec warps {}x{} stages {}", tiling_.column_warps, tiling_.depth_warps,
                tiling_.stages);
  }
  void build(const Problem& problem, runtime::Backend& backend) override {
    const PackedProduct& product = product_of(problem);
    const std::int64_t resident_groups =
        resident_groups_of(product, tiling_, backend.capabilities().compute_units);
    // Enough that one more does not fit.
    const std::int64_t shared_bytes =
        std::max(shared_bytes_of(product, tiling_), unit_shared_bytes / (resident_groups + 1));
    kernel_ = &compile(backend, runtime::NativeKernel{.entry = "hopper_matvec",
                                                      .source = source_of(problem, tiling_, resident_groups),
                                                      .function = trace_epilogue_function(problem),
                                                      .threads = tiling_.warps() * warp_threads,
                                                      .shared_bytes = shared_bytes});
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const PackedProduct& product = product_of(problem);
    const std::array sizes = {static_cast<std::int32_t>(product.m), static_cast<std::int32_t>(product.n)};
    launcher.begin(problem);
    launcher.stream().launch(*kernel_, {.groups = ceil_div(product.n, tiling_.column_warps * warp_columns),
                                        .bindings = launcher.bindings(),
                                        .scalars = launcher.scalars(),
                                        .native_parameter = std::as_bytes(std::span(sizes))});
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  Tiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
};

std::vector<Tiling> tilings_for(const PackedProduct& product) {
  if (product.m <= 2) return {{1, 8, 2}, {1, 4, 3}};
  if (product.m <= 8) return {{2, 4, 2}, {4, 2, 3}};
  return {{2, 4, 2}, {4, 2, 2}, {4, 1, 3}};
}

}  // namespace

Variants hopper_matvec_variants(const Problem& problem, const runtime::Capabilities& capabilities) {
  Variants variants;
  if (!suits(problem, capabilities)) return variants;
  for (const Tiling& tiling : tilings_for(product_of(problem)))
    variants.push_back(std::make_unique<HopperMatvec>(tiling));
  return variants;
}

}  // namespace raddle::kernels
