// Hopper's wgmma product, with a producer that decodes packed weights or with 8-bit instructions.

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "codegen/c_emitter.h"
#include "core/arithmetic.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/numbers.h"
#include "ir/passes.h"
#include "kernels/contraction/hopper_gemm.h"
#include "kernels/epilogue.h"
#include "kernels/quant/packed_product.h"
#include "kernels/quant/packed_reader.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

constexpr std::string_view decode_source =
#include "kernels/quant/hopper_decode.cu.inc"
    ;
constexpr std::string_view bytes_source =
#include "kernels/quant/hopper_bytes.cu.inc"
    ;

constexpr int warpgroup_threads = 128;
constexpr int line_bytes = 128;  ///< A stage's depth.
constexpr int piece_lanes = 8;

enum class Mode : std::uint8_t { decoded, integers, float8 };

// Each list goes from the largest tile down. Tall tiles decode the least for each product.
constexpr std::array decoded_tilings = {
    HopperGemmTiling{256, 128, 1, along_m, 4, 0}, HopperGemmTiling{128, 128, 1, along_m, 6, 0},
    HopperGemmTiling{128, 64, 1, along_m, 8, 0}, HopperGemmTiling{64, 128, 1, along_m, 8, 0},
    HopperGemmTiling{64, 64, 1, along_m, 12, 0}};
constexpr std::array integer_tilings = {HopperGemmTiling{128, 256, 2, along_m, 4, 0},
                                        HopperGemmTiling{128, 128, 2, along_m, 6, 1},
                                        HopperGemmTiling{64, 64, 1, along_m, 12, 1}};
// These keep two sets of sums, and one consumer's scaling hides behind the other's products.
constexpr std::array float8_tilings = {
    HopperGemmTiling{256, 128, 2, along_n, 4, 0}, HopperGemmTiling{256, 128, 1, along_m, 4, 0},
    HopperGemmTiling{128, 128, 2, along_m, 6, 0}, HopperGemmTiling{64, 64, 1, along_m, 12, 0}};

/// As the copy engine sees the product. A decoded right operand is never copied.
ContractionGeometry geometry_of(const PackedProduct& product) {
  const bool is_decoded = !product.left.layout.format;
  const std::int64_t k = is_decoded ? product.k : product.k / 2;
  return {.dtype = is_decoded ? product.dtype : bfloat16,
          .m = product.m,
          .n = product.n,
          .k = k,
          .a_strides = {0, 0, product.left.layout.row_bytes / 2, 1},
          .b_strides = {0, 0, 1, is_decoded ? k : product.right.layout.row_bytes / 2}};
}

bool is_float8_scaled_by_stage(const PackedLayout& layout, DType scales, int least_rows) {
  return is_float8(info(*layout.format).stored) &&
         (!layout.has_scales || (scales == float32 && layout.block_columns % line_bytes == 0 &&
                                 layout.block_rows % least_rows == 0));
}

std::optional<Mode> mode_of(const Problem& problem, const Capabilities& capabilities) {
  const PackedProduct& product = product_of(problem);
  const PackedLayout& left = product.left.layout;
  const PackedLayout& right = product.right.layout;
  if (!suits_hopper(product, capabilities)) return std::nullopt;
  if (product.sums_integers) return Mode::integers;
  if (!left.format) {
    return is_narrow_float(product.dtype) && right.longest_run(16) == 16 ? std::optional(Mode::decoded)
                                                                         : std::nullopt;
  }
  const bool takes_float8 = product.has_narrow_result &&
                            is_float8_scaled_by_stage(left, problem.operand_dtypes[1], 1) &&
                            is_float8_scaled_by_stage(right, problem.operand_dtypes.back(), 128);
  return takes_float8 ? std::optional(Mode::float8) : std::nullopt;
}

/// Traces the two functions that hopper_decode.cu calls.
class RunFunctions {
 public:
  explicit RunFunctions(const Problem& problem) : problem_(problem), product_(product_of(problem)) {
    Builder builder("fetch_run", warpgroup_threads);
    LoadTape tape;
    read(builder, tape);
    for (const Value loaded : tape.loads()) {
      const int size = size_of(loaded.dtype());
      bytes_ = round_up(bytes_, std::int64_t{size} * loaded.lanes());
      slots_.emplace_back(loaded.type(), bytes_ / size);
      builder.global(0, loaded.dtype()).store(bytes_ / size, loaded);
      bytes_ += std::int64_t{size} * loaded.lanes();
      registers_ += loaded.lanes();
    }
    fetch_ = builder.take();
  }

  int columns() const { return product_.right.layout.longest_run(32); }
  std::int64_t bytes() const { return bytes_; }
  /// What a producer thread needs to fetch one stage of a tile.
  int stage_registers(const HopperGemmTiling& tiling) const {
    return tiling.columns * (line_bytes / 2) / columns() / warpgroup_threads * registers_;
  }
  std::string source() const { return emitted(fetch_) + emitted(trace_decode()); }

 private:
  static std::string emitted([[maybe_unused]] const ir::Kernel& function) {
#if RADDLE_WITH_CUDA
    return codegen::emit_further_cuda_function(ir::finalize(function));
#else
    return {};
#endif
  }

  /// Its inputs are the first two of either function.
  PackedRun read(Builder& builder, LoadTape& tape) const {
    const Value row = cast(builder.input({int32}), problem_.index_dtype);
    const Value k = cast(builder.input({int32}), problem_.index_dtype);
    return PackedReader(builder, problem_, product_.right.layout, product_.first_right_operand())
        .read(row, k, columns(), piece_lanes, &tape);
  }

  /// Its further inputs are where the line starts in shared memory, and the run's swizzled place in it.
  ir::Kernel trace_decode() const {
    Builder builder("decode_run", warpgroup_threads);
    std::vector<Value> loads;
    loads.reserve(slots_.size());
    for (const auto& [type, index] : slots_)
      loads.push_back(builder.global(0, type.dtype).load(index, type.lanes));
    LoadTape tape(std::move(loads));
    const PackedRun run = read(builder, tape);
    const Value line = builder.input({int32});
    const Value place = builder.input({int32});
    const Array shared = builder.shared(product_.dtype, line_bytes);
    for (int at = 0; at < columns(); at += piece_lanes) {
      const Value values = cast(run.values(at, piece_lanes), product_.dtype);
      shared.store(line + (place ^ at), values);
    }
    return builder.take();
  }

  const Problem& problem_;
  const PackedProduct& product_;
  std::vector<std::pair<ir::Type, std::int64_t>> slots_;
  ir::Kernel fetch_;
  std::int64_t bytes_ = 0;
  int registers_ = 0;
};

/// Beside 128 sums in each consumer thread, the producer has few registers.
int registers_for_fetching(const HopperGemmTiling& tiling) { return tiling.rows == 256 ? 40 : 96; }

runtime::NativeKernel decoding_kernel(const Problem& problem, const HopperGemmTiling& tiling) {
  const RunFunctions functions(problem);
  const bool is_tight = tiling.rows == 256;
  const int steps_ahead =
      std::clamp(registers_for_fetching(tiling) / functions.stage_registers(tiling), 1, is_tight ? 2 : 4);
  runtime::NativeKernel kernel = hopper_gemm_kernel(geometry_of(product_of(problem)), tiling,
                                                    trace_epilogue_function(problem), problem.lanes, {}, 56);
  kernel.source = text(
      "#define RD_STORING_PRODUCER\nconstexpr int own_producer_registers = {};\n"
      "constexpr int run_columns = {}, fetched_bytes = {}, steps_ahead = {};\n{}{}{}",
      is_tight ? 88 : 152, functions.columns(), functions.bytes(), steps_ahead, kernel.source,
      functions.source(), decode_source);
  return kernel;
}

runtime::NativeKernel byte_kernel(const Problem& problem, const HopperGemmTiling& tiling) {
  const PackedProduct& product = product_of(problem);
  const auto type_of = [](const PackedLayout& layout) {
    return layout.format == Format::int8 ? "s8" : layout.format == Format::float8_e5m2 ? "e5m2" : "e4m3";
  };
  const auto scales_of = [](const PackedLayout& layout, int first_operand) {
    return !layout.has_scales
               ? "0, 1, 1, 1"
               : text("{}, {}, {}, {}", first_operand + 1, layout.block_rows,
                      layout.block_columns / line_bytes, ceil_div(layout.columns, layout.block_columns));
  };
  const ir::Kernel epilogue = trace_epilogue_function(problem);
  runtime::NativeKernel kernel = hopper_gemm_kernel(geometry_of(product), tiling, epilogue, problem.lanes);
  kernel.source = text(
      "#define RD_OWN_PRODUCT\n#define RD_SUMS_INTEGERS {:d}\n#define RD_BYTE_TYPES \"{}.{}.{}\"\n"
      "#define RD_LEFT_SCALES {}\n#define RD_RIGHT_SCALES {}\n{}{}",
      product.sums_integers, product.sums_integers ? "s32" : "f32", type_of(product.left.layout),
      type_of(product.right.layout), scales_of(product.left.layout, 0),
      scales_of(product.right.layout, product.first_right_operand()), kernel.source, bytes_source);
  return kernel;
}

class PackedHopperGemm final : public Variant {
 public:
  PackedHopperGemm(Mode mode, HopperGemmTiling tiling) : mode_(mode), tiling_(tiling) {}

  std::string name() const override {
    return text("hopper {}x{} cluster {}", tiling_.rows, tiling_.columns, tiling_.cluster);
  }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ = &compile(
        backend, mode_ == Mode::decoded ? decoding_kernel(problem, tiling_) : byte_kernel(problem, tiling_));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const PackedProduct& product = product_of(problem);
    launcher.begin(problem);
    launch_hopper_gemm(launcher.backend(), launcher.stream(), *kernel_, geometry_of(product), tiling_,
                       problem.bindings[0], problem.bindings[product.first_right_operand()],
                       launcher.bindings(), launcher.scalars());
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  Mode mode_;
  HopperGemmTiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

bool suits_hopper(const PackedProduct& product, const Capabilities& capabilities) {
  if (capabilities.native != runtime::NativeTarget::hopper || !product.lies_along_k() || product.k % 16 != 0)
    return false;
  // The answer must hold for every problem with this key.
  ContractionGeometry geometry = geometry_of(product);
  geometry.m = power_of_two_above(geometry.m);
  geometry.n = power_of_two_above(geometry.n);
  return hopper_gemm_accepts(geometry, {}, {});
}

Variants packed_hopper_variants(const Problem& problem, const Capabilities& capabilities) {
  constexpr std::size_t most_variants = 3;
  const std::optional<Mode> mode = mode_of(problem, capabilities);
  if (!mode) return {};
  std::span<const HopperGemmTiling> tilings = decoded_tilings;
  if (mode == Mode::integers) tilings = integer_tilings;
  if (mode == Mode::float8) tilings = float8_tilings;
  const std::int64_t m = std::max<std::int64_t>(power_of_two_above(product_of(problem).m), 64);
  const std::int64_t n = power_of_two_above(product_of(problem).n);
  Variants variants;
  for (const HopperGemmTiling& tiling : tilings) {
    const bool fills_device = m >= tiling.rows * tiling.cluster_along(along_m) &&
                              2 * (m / tiling.rows) * (n / tiling.columns) >= capabilities.compute_units;
    if (variants.size() == most_variants || (!fills_device && &tiling != &tilings.back())) continue;
    if (mode != Mode::decoded ||
        RunFunctions(problem).stage_registers(tiling) <= registers_for_fetching(tiling))
      variants.push_back(std::make_unique<PackedHopperGemm>(*mode, tiling));
  }
  return variants;
}

}  // namespace raddle::kernels
