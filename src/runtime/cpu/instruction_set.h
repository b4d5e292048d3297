#pragma once

#include <cstdint>

namespace raddle::runtime {

/// The vector instructions that precompiled loops are built for, narrowest first.
enum class InstructionSet : std::uint8_t {
  baseline,  ///< SSSE3 or NEON.
  avx2,      ///< With FMA, F16C and BMI2.
  avx512,    ///< F, VL, DQ and BW.
};

/// The widest set that the processor and the operating system support, and that RADDLE_CPU_ISA allows.
InstructionSet widest_instruction_set();

/// The set in use: the widest, unless it was capped.
InstructionSet instruction_set();

/// Lets one test process reach every path. No kernel may be running.
void cap_instruction_set(InstructionSet cap);

/// Instructions for narrow products that some processors add to AVX-512.
enum class Extension : std::uint8_t {
  vnni,           ///< `vpdpbusd`.
  bfloat16_dots,  ///< `vdpbf16ps`.
  amx,            ///< Tiles of 16 rows of 64 bytes, and their int8 and bfloat16 products.
};

/// Whether any thread may use it. Never, unless the set in use is AVX-512. The first question about AMX asks
/// Linux to let this process use the tiles, so ask only when there is work for them.
bool can_use(Extension extension);

/// The data caches of one core, in bytes.
struct CacheSizes {
  std::int64_t level1;
  std::int64_t level2;
};
CacheSizes cache_sizes();

/// The build of a function for the set in use. A build that is missing is null.
template <typename Function>
Function* choose_build(Function* baseline, decltype(baseline) avx2, decltype(baseline) avx512) {
  const InstructionSet set = instruction_set();
  if (set >= InstructionSet::avx512 && avx512 != nullptr) return avx512;
  if (set >= InstructionSet::avx2 && avx2 != nullptr) return avx2;
  return baseline;
}

}  // namespace raddle::runtime
