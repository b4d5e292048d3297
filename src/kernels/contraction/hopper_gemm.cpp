#include "kernels/contraction/hopper_gemm.h"

#include <algorithm>
#include <string_view>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/numbers.h"
#include "kernels/hopper/interleave.h"

namespace raddle::kernels {
namespace {

constexpr std::string_view ptx_source =
#include "kernels/hopper/ptx.cu.inc"
    ;
constexpr std::string_view pipeline_source =
#include "kernels/hopper/pipeline.cu.inc"
    ;
constexpr std::string_view schedule_source =
#include "kernels/contraction/hopper_schedule.cu.inc"
    ;
constexpr std::string_view runs_source =
#include "kernels/contraction/hopper_runs.cu.inc"
    ;
constexpr std::string_view boxes_source =
#include "kernels/contraction/hopper_boxes.cu.inc"
    ;
constexpr std::string_view gemm_source =
#include "kernels/contraction/hopper_gemm.cu.inc"
    ;
constexpr std::string_view gather_source =
#include "kernels/contraction/hopper_gather.cu.inc"
    ;
constexpr std::string_view wide_source =
#include "kernels/contraction/hopper_wide.cu.inc"
    ;

constexpr int line_bytes = 128;  ///< Of one swizzled line of shared memory; also a stage's depth.
constexpr int copy_alignment = 16;
constexpr int warpgroup_threads = 128;
constexpr int warpgroup_rows = 64;
constexpr int warp_rows = 16;
constexpr int least_tile_columns = 64;
constexpr int chunk_row_bytes = 256;  ///< Of the sums that a warp's epilogue takes at once.

/// The kernel's first parameter, as in hopper_schedule.cu.
struct Problem {
  runtime::TensorMap a;
  runtime::TensorMap b;
  runtime::TensorMap second_b;
  HopperResult result;
  std::int32_t m, n, k;
  std::int32_t inner_batches;
  std::array<std::int32_t, 4> own_sizes;
  std::array<std::int32_t, 2> a_batch_steps;
  std::array<std::int32_t, 2> b_batch_steps;
  std::int32_t row_blocks, column_blocks;
  std::int32_t blocks;
  std::int32_t stage_bytes;
  const void* group_starts;
  HopperGather gather;
};

int consumers_of(const HopperGemmTiling& tiling) {
  return tiling.alternating != 0 ? 2 : std::min(tiling.rows / warpgroup_rows, 2);
}

/// For each consumer warp: one chunk of the epilogue, or all of its sums if the cluster must add them up.
int staging_bytes_of(const HopperGemmTiling& tiling, int sum_bytes) {
  return warp_rows * (tiling.cluster_along(along_k) > 1 ? tiling.columns * sum_bytes : chunk_row_bytes);
}

int shared_bytes_of(const HopperGemmTiling& tiling, int sum_bytes) {
  constexpr int stage_barrier_bytes = 16;
  return tiling.stages * ((tiling.rows + tiling.columns) * line_bytes + stage_barrier_bytes) +
         consumers_of(tiling) * warpgroup_rows / warp_rows * staging_bytes_of(tiling, sum_bytes);
}

/// An operand's axes in the copy engine's order: along a line, across lines, inner batch, outer batch.
struct Operand {
  int element_bytes;
  bool k_major;
  std::array<std::int64_t, 4> extents;
  std::array<std::int64_t, 4> strides;

  /// `extent` and `stride` belong to its axis that is not k.
  Operand(const ContractionGeometry& geometry, const std::array<std::int64_t, 4>& all_strides,
          std::int64_t extent, std::int64_t stride, std::int64_t k_stride)
      : element_bytes(size_of(geometry.dtype)),
        k_major(k_stride == 1),
        extents{extent, geometry.k, geometry.batches[1], geometry.batches[0]},
        strides{stride, k_stride, all_strides[1], all_strides[0]} {
    if (k_major) {
      std::swap(extents[0], extents[1]);
      std::swap(strides[0], strides[1]);
    }
    for (const int axis : {2, 3}) {
      if (strides[axis] == 0) extents[axis] = 1;
    }
    for (const int axis : {0, 1, 2, 3}) {
      if (extents[axis] == 1) strides[axis] = axis == 0 ? 1 : copy_alignment;
    }
  }

  bool readable_at(const runtime::Binding& base) const {
    const std::int64_t stride_limit = (std::int64_t{1} << 40) / element_bytes;
    const auto fits = [&](std::int64_t stride) {
      return stride >= 0 && stride < stride_limit && stride * element_bytes % copy_alignment == 0;
    };
    return reinterpret_cast<std::uintptr_t>(base.address()) % copy_alignment == 0 && strides[0] == 1 &&
           std::all_of(strides.begin() + 1, strides.end(), fits);
  }

  std::array<std::int32_t, 2> batch_steps() const { return {extents[3] > 1, extents[2] > 1}; }

  /// How many of a tile's `extent` rows or columns the copies write. Those that they leave out are past the
  /// end, and only reach sums that are thrown away.
  int loaded_extent(int extent, int sharers) const {
    return k_major && sharers == 1 ? static_cast<int>(std::min<std::int64_t>(extent, extents[1])) : extent;
  }

  runtime::TensorMapRequest request(const runtime::Binding& base, DType dtype, int extent,
                                    int sharers) const {
    const int line_elements = line_bytes / element_bytes;
    return {.base = base,
            .dtype = dtype,
            .extents = extents,
            .strides = {strides[1] * element_bytes, strides[2] * element_bytes, strides[3] * element_bytes},
            .box = {line_elements, (k_major ? loaded_extent(extent, sharers) : line_elements) / sharers}};
  }
};

Operand left_of(const ContractionGeometry& geometry) {
  return {geometry, geometry.a_strides, geometry.m, geometry.a_strides[2], geometry.a_strides[3]};
}

Operand right_of(const ContractionGeometry& geometry) {
  return {geometry, geometry.b_strides, geometry.n, geometry.b_strides[3], geometry.b_strides[2]};
}

/// The macros that spell out an epilogue's sums, and the arguments which `interleave_runs` expects.
std::string argument_macros(int runs, int products, int lanes) {
  const std::string_view lane = lanes == 1 ? "[0]" : "";
  std::string macros = text("#define RD_PRODUCTS(values) values[0]{}", lane);
  if (products > 1) macros += text(", values[1]{}", lane);
  macros += "\n#define RD_RUNS(rows, values)";
  for (int run = 0; run < runs; ++run) macros += text(" , rows[{0}], RD_PRODUCTS(values[{0}])", run);
  return macros + '\n';
}

}  // namespace

bool hopper_gemm_accepts(const ContractionGeometry& geometry, const runtime::Binding& a,
                         const runtime::Binding& b) {
  // The kernel counts in 32 bits, and steps a little past each end.
  constexpr double count_limit = 1 << 30;
  const auto count = [](std::int64_t value) { return static_cast<double>(value); };
  const double most_tiles = count(geometry.batches[0]) * count(geometry.batches[1]) *
                            count(ceil_div(geometry.m, warpgroup_rows)) *
                            count(ceil_div(geometry.n, least_tile_columns));
  return is_floating(geometry.dtype) && !is_float8(geometry.dtype) && most_tiles <= count_limit / 8 &&
         count(std::max({geometry.m, geometry.n, geometry.k})) <= count_limit &&
         left_of(geometry).readable_at(a) && right_of(geometry).readable_at(b);
}

bool straddles_cache_lines(const ContractionGeometry& geometry) {
  const auto straddles = [&](const std::array<std::int64_t, 4>& strides) {
    return std::max(strides[2], strides[3]) * size_of(geometry.dtype) % line_bytes != 0;
  };
  return straddles(geometry.a_strides) || straddles(geometry.b_strides);
}

runtime::NativeKernel hopper_gemm_kernel(const ContractionGeometry& geometry, HopperGemmTiling tiling,
                                         const ir::Kernel& epilogue, int lanes, std::string_view producer,
                                         int epilogue_registers) {
  const bool is_wide = !is_narrow_float(geometry.dtype);
  const int sum_bytes = size_of(accumulator_of(geometry.dtype));
  const int chunk_columns = std::min(chunk_row_bytes / sum_bytes / tiling.products, 32 * lanes);
  const int runs = interleavable_runs(epilogue, warp_rows * chunk_columns / (32 * lanes), epilogue_registers);

  std::string source = text("#define RD_OPERAND_TYPE \"{}\"\n", geometry.dtype == bfloat16 ? "bf16" : "f16");
  source += argument_macros(runs, tiling.products, lanes);
  source += text("#define RD_OWN_PRODUCER {}\n", producer.empty() ? 0 : 1);
  if (is_wide) source += "#define RD_OWN_PRODUCT\n";
  if (tiling.gathers != 0)
    source += "#define RD_STORING_PRODUCER\nconstexpr int own_producer_registers = 56;\n";
  source += text("using Element = {}{};\nusing Sum = f{};\n", is_wide ? 'f' : 'u',
                 8 * size_of(geometry.dtype), 8 * sum_bytes);
  const auto define = [&](std::string_view name, int value) {
    source += text("constexpr int {} = {};\n", name, value);
  };
  define("a_k_major", left_of(geometry).k_major);
  define("b_k_major", right_of(geometry).k_major);
  define("tile_rows", tiling.rows);
  define("tile_columns", tiling.columns);
  define("cluster_rows", tiling.cluster_along(along_m));
  define("cluster_columns", tiling.cluster_along(along_n));
  define("cluster_depth", tiling.cluster_along(along_k));
  define("stages", tiling.stages);
  define("alternating", tiling.alternating);
  define("ragged", tiling.ragged);
  define("consumers", consumers_of(tiling));
  define("staging_bytes", staging_bytes_of(tiling, sum_bytes));
  define("products", tiling.products);
  const bool stores_boxes = tiling.stores_boxes != 0;
  if (!stores_boxes) {
    define("chunk_columns", chunk_columns);
    define("lanes", lanes);
    define("runs", runs);
  }
  source.append(ptx_source).append(pipeline_source).append(schedule_source);
  source.append(stores_boxes ? boxes_source : runs_source).append(gemm_source).append(producer);
  if (is_wide) source.append(wide_source);
  if (tiling.gathers != 0) source.append(gather_source);
  return {.entry = "hopper_gemm",
          .source = std::move(source),
          .function = stores_boxes ? epilogue : interleave_runs(epilogue, runs),
          .threads = (1 + consumers_of(tiling)) * warpgroup_threads,
          .cluster_size = tiling.cluster,
          .shared_bytes = shared_bytes_of(tiling, sum_bytes)};
}

HopperLoads hopper_loads(runtime::Backend& backend, const ContractionGeometry& geometry,
                         HopperGemmTiling tiling, const runtime::Binding& a,
                         std::span<const runtime::Binding> rights) {
  const Operand left = left_of(geometry);
  const Operand right = right_of(geometry);
  const int cluster_rows = tiling.cluster_along(along_m);
  const int cluster_columns = tiling.cluster_along(along_n);
  const int columns = tiling.columns / tiling.products;
  const auto map_of = [&](const runtime::Binding& b) {
    expect(hopper_gemm_accepts(geometry, a, b), "the copy engine can read both operands");
    return backend.encode_tensor_map(right.request(b, geometry.dtype, columns, cluster_rows));
  };
  const runtime::TensorMap first = map_of(rights[0]);
  return {.a = backend.encode_tensor_map(left.request(a, geometry.dtype, tiling.rows, cluster_columns)),
          .b = first,
          .second_b = tiling.products > 1 ? map_of(rights[1]) : first,
          .a_batch_steps = left.batch_steps(),
          .b_batch_steps = right.batch_steps(),
          .stage_bytes =
              line_bytes * ((tiling.gathers != 0 ? 0 : left.loaded_extent(tiling.rows, cluster_columns)) +
                            tiling.products * right.loaded_extent(columns, cluster_rows))};
}

void launch_hopper_gemm(runtime::Backend& backend, runtime::CommandStream& stream,
                        const runtime::Executable& executable, const ContractionGeometry& geometry,
                        HopperGemmTiling tiling, const runtime::Binding& a, const runtime::Binding& b,
                        std::span<const runtime::Binding> bindings, std::span<const std::uint64_t> scalars) {
  launch_hopper_gemm(backend, stream, executable, geometry, tiling,
                     hopper_loads(backend, geometry, tiling, a, {&b, 1}), bindings, scalars);
}

void launch_hopper_gemm(runtime::Backend& backend, runtime::CommandStream& stream,
                        const runtime::Executable& executable, const ContractionGeometry& geometry,
                        HopperGemmTiling tiling, const HopperLoads& loads,
                        std::span<const runtime::Binding> bindings, std::span<const std::uint64_t> scalars,
                        const HopperResult& result) {
  const std::int64_t row_blocks = ceil_div(geometry.m, tiling.rows * tiling.cluster_along(along_m));
  const std::int64_t column_blocks =
      ceil_div(geometry.n, tiling.columns / tiling.products * tiling.cluster_along(along_n));
  const std::int64_t batches = geometry.batches[0] * geometry.batches[1];
  // Only the device knows how many a ragged product has, and this many at most.
  const std::int64_t blocks =
      (tiling.ragged != 0 ? row_blocks + batches : batches * row_blocks) * column_blocks;
  const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
  const Problem problem = {.a = loads.a,
                           .b = loads.b,
                           .second_b = loads.second_b,
                           .result = result,
                           .m = narrow(geometry.m),
                           .n = narrow(geometry.n),
                           .k = narrow(geometry.k),
                           .inner_batches = narrow(geometry.batches[1]),
                           .own_sizes = loads.own_sizes,
                           .a_batch_steps = loads.a_batch_steps,
                           .b_batch_steps = loads.b_batch_steps,
                           .row_blocks = narrow(row_blocks),
                           .column_blocks = narrow(column_blocks),
                           .blocks = narrow(blocks),
                           .stage_bytes = loads.stage_bytes,
                           .group_starts = loads.group_starts,
                           .gather = loads.gather};

  const std::int64_t resident_clusters = std::max(backend.capabilities().compute_units / tiling.cluster, 1);
  const std::int64_t clusters =
      tiling.cluster_along(along_k) > 1 ? blocks : std::min(blocks, resident_clusters);
  stream.launch(executable, {.groups = clusters * tiling.cluster,
                             .bindings = bindings,
                             .scalars = scalars,
                             .native_parameter = std::as_bytes(std::span(&problem, 1))});
}

}  // namespace raddle::kernels
