#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/geometry.h"
#include "runtime/backend.h"

// The native wgmma and TMA product of 16-bit floats, and its form for float32 and float64.

namespace raddle::kernels {

/// What a cluster divides. Along m or n, its workgroups share their loads of the other operand.
enum HopperClusterAxis : std::uint8_t { along_m, along_n, along_k };

/// The compile-time shape of the kernel. Sizes and strides are run-time arguments.
struct HopperGemmTiling {
  int rows = 0;     ///< 64, 128, or 256. A tile has at most 2^15 sums, or 2^14 of wide floats.
  int columns = 0;  ///< 64, 128 or 256.
  int cluster = 1;  ///< Workgroups that work together.
  int cluster_axis = along_m;
  int stages = 4;       ///< Of the load pipeline, each 128 bytes deep.
  int alternating = 0;  ///< 1 if two warpgroups take tiles in turn, rather than a part of each.
  /// 1 if the inner batches divide the rows of one `a` and of one result among them. Its cluster lies along
  /// n.
  int ragged = 0;
  int gathers = 0;       ///< 1 if a ragged product picks the rows of `a`. Needs a cluster of 1.
  int products = 1;      ///< 2 for a pair, whose right operands share the columns: at least 128.
  int stores_boxes = 0;  ///< 1 for the epilogue of hopper_boxes.cu.

  int cluster_along(HopperClusterAxis axis) const { return cluster_axis == axis ? cluster : 1; }
};

std::string name_of(const HopperGemmTiling& tiling);

/// Every tiling that `hopper_gemm_tilings` may give.
std::vector<HopperGemmTiling> all_hopper_gemm_tilings(DType dtype);

/// The tilings that are worth a trial, the heuristic's choice first; at most three. The same for all sizes
/// that round up to the same powers of two, and any tiling is valid for any problem that
/// `hopper_gemm_accepts`.
std::vector<HopperGemmTiling> hopper_gemm_tilings(const ContractionGeometry& geometry, int compute_units,
                                                  int products = 1);

/// Whether the copy engine can read both operands: each has a unit stride along one of its last two axes, and
/// its address and other strides are multiples of 16 bytes that are not negative. Sizes need not be multiples
/// of anything.
bool hopper_gemm_accepts(const ContractionGeometry& geometry, const runtime::Binding& a,
                         const runtime::Binding& b);

/// Whether the copy engine's lines straddle those of L2. Loads then cost more, and other tilings win.
bool straddles_cache_lines(const ContractionGeometry& geometry);

/// Depends on the geometry only through its dtype and whether each operand's stride along k is 1.
/// `epilogue` is a function named `epilogue` with the inputs (int32 batch, int32 row, int32 column, sums x
/// `lanes` for each product). The sums are float64 if the operands are, and else float32. It is called once
/// for each run of `lanes` columns inside the result. `lanes` is 1, 2, 4 or 8, and divides n. `producer` is
/// source that follows hopper_gemm.cu, and defines `produce` in its place. `epilogue_registers` is what a
/// consumer has beside its sums, less room for addresses and arithmetic.
runtime::NativeKernel hopper_gemm_kernel(const ContractionGeometry& geometry, HopperGemmTiling tiling,
                                         const ir::Kernel& epilogue, int lanes,
                                         std::string_view producer = {}, int epilogue_registers = 88);

/// `bindings` and `scalars` are the epilogue's.
void launch_hopper_gemm(runtime::Backend& backend, runtime::CommandStream& stream,
                        const runtime::Executable& executable, const ContractionGeometry& geometry,
                        HopperGemmTiling tiling, const runtime::Binding& a, const runtime::Binding& b,
                        std::span<const runtime::Binding> bindings, std::span<const std::uint64_t> scalars);

/// The output of a kernel that stores boxes.
struct HopperResult {
  runtime::TensorMap map = {};
  std::byte* start = nullptr;
  std::int64_t batch_bytes = 0;
  std::int64_t row_bytes = 0;
  std::int32_t is_mapped = 0;  ///< 0 if the copy engine cannot take these strides.
};

/// For a tiling that gathers: row i of `a` is at `start + rows[i] * row_bytes`, with `rows` in int32. k is a
/// multiple of 16 bytes.
struct HopperGather {
  const void* rows = nullptr;
  const void* start = nullptr;
  std::uint32_t row_bytes = 0;
};

/// What the kernel's producer reads.
struct HopperLoads {
  runtime::TensorMap a;
  runtime::TensorMap b;
  runtime::TensorMap second_b = {};            ///< Of a pair.
  std::array<std::int32_t, 4> own_sizes = {};  ///< For a caller's own producer.
  std::array<std::int32_t, 2> a_batch_steps = {};
  std::array<std::int32_t, 2> b_batch_steps = {};
  std::int32_t stage_bytes = 0;
  /// For a ragged tiling: as int32, the first row of each inner batch, and then m.
  const void* group_starts = nullptr;
  HopperGather gather = {};
};

/// `rights` has an operand for each of the tiling's products.
HopperLoads hopper_loads(runtime::Backend& backend, const ContractionGeometry& geometry,
                         HopperGemmTiling tiling, const runtime::Binding& a,
                         std::span<const runtime::Binding> rights);

/// The same with the loads described already. It takes only sizes from the geometry.
void launch_hopper_gemm(runtime::Backend& backend, runtime::CommandStream& stream,
                        const runtime::Executable& executable, const ContractionGeometry& geometry,
                        HopperGemmTiling tiling, const HopperLoads& loads,
                        std::span<const runtime::Binding> bindings, std::span<const std::uint64_t> scalars,
                        const HopperResult& result = {});

}  // namespace raddle::kernels
