#include "kernels/contraction/host_amx.h"

#include <array>

#include "runtime/cpu/instruction_set.h"

namespace raddle::kernels {
namespace {

#ifdef __x86_64__
/// In assembly, since GCC's intrinsics take no template argument for a tile and do not say what they read.
struct Amx {
  static void configure() {
    struct alignas(64) Shapes {
      std::array<std::uint8_t, 16> palette = {1};
      std::array<std::uint16_t, 16> row_bytes = {64, 64, 64, 64, 64, 64, 64, 64};
      std::array<std::uint8_t, 16> rows = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Shapes shapes;
    asm volatile("ldtilecfg %0" : : "m"(shapes));
  }
  static void release() { asm volatile("tilerelease"); }

  template <int tile>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(tile));
  }
  template <int tile>
  static void load(const float* source, std::int64_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(source), "r"(stride), "i"(tile) : "memory");
  }
  /// A load that spares the level 1 cache.
  template <int tile>
  static void stream(const float* source, std::int64_t stride) {
    asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" : : "r"(source), "r"(stride), "i"(tile) : "memory");
  }
  template <int tile>
  static void store(float* target, std::int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(target), "r"(stride), "i"(tile) : "memory");
  }
  template <DType dtype, int sums, int a, int b>
  static void add_product() {
    // NOLINTNEXTLINE(bugprone-branch-clone): the instructions differ.
    if constexpr (dtype == int8) {
      asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(a), "i"(b));
    } else {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(a), "i"(b));
    }
  }
};
#endif

template <DType dtype>
std::optional<WordKernel> amx_kernel() {
#ifdef __x86_64__
  if (runtime::can_use(runtime::Extension::amx)) return TileProduct<Amx, dtype>::kernel();
#endif
  return {};
}

}  // namespace

std::optional<WordKernel> bfloat16_kernel() {
  if (const std::optional<WordKernel> kernel = amx_kernel<bfloat16>()) return kernel;
  if (runtime::can_use(runtime::Extension::bfloat16_dots)) return dot_kernel(bfloat16);
  return {};
}

WordKernel int8_kernel() { return amx_kernel<int8>().value_or(dot_kernel(int8)); }

}  // namespace raddle::kernels
