#include "runtime/cpu/instruction_set.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "core/fail.h"
#include "core/settings.h"

namespace raddle::runtime {
namespace {

constinit std::atomic<InstructionSet> current_cap = InstructionSet::avx512;

#ifdef __x86_64__
bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

InstructionSet supported_set() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  if (!has_all(ecx, bit_SSSE3)) fail<Error>("cpu: this processor lacks SSSE3, which Raddle needs.");
  if (!has_all(ecx, bit_SSE4_1 | bit_SSE4_2 | bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
      __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) {
    return InstructionSet::baseline;
  }
  // Wide registers are usable only if the operating system saves them.
  constexpr unsigned avx_state = 0x06;
  constexpr unsigned avx512_state = 0xe0;
  unsigned saved = 0;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  if (!has_all(saved, avx_state) || !has_all(ebx, bit_AVX2 | bit_BMI | bit_BMI2)) {
    return InstructionSet::baseline;
  }
  const bool wide =
      has_all(saved, avx512_state) && has_all(ebx, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW);
  return wide ? InstructionSet::avx512 : InstructionSet::avx2;
}

/// Only for a processor that has AVX-512.
bool supports(Extension extension) {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  __get_cpuid_count(7, extension == Extension::bfloat16_dots ? 1 : 0, &eax, &ebx, &ecx, &edx);
  if (extension == Extension::vnni) return has_all(ecx, bit_AVX512VNNI);
  if (extension == Extension::bfloat16_dots) return has_all(eax, bit_AVX512BF16);
  // GCC and Clang name these differently.
  constexpr unsigned amx_bfloat16_tile_int8 = 1U << 22 | 1U << 24 | 1U << 25;
  if (!has_all(edx, amx_bfloat16_tile_int8)) return false;
#ifdef __linux__
  // Tiles enlarge every signal frame. Linux refuses if it cannot save them, or if a signal stack is too
  // small.
  constexpr long request_permission = 0x1023;
  constexpr long tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}
#else
InstructionSet supported_set() { return InstructionSet::baseline; }
bool supports(Extension /*extension*/) { return false; }
#endif

InstructionSet allowed_set() {
  const std::string value = environment_variable("RADDLE_CPU_ISA");
  if (value.empty() || value == "amx" || value == "avx512") return InstructionSet::avx512;
  if (value == "avx2") return InstructionSet::avx2;
  if (value == "baseline") return InstructionSet::baseline;
  fail<ValueError>("RADDLE_CPU_ISA: '{}' is not an instruction set. Use amx, avx512, avx2 or baseline.",
                   value);
}

CacheSizes read_cache_sizes() {
  CacheSizes sizes = {32 << 10, 512 << 10};
#ifdef _SC_LEVEL1_DCACHE_SIZE
  // Virtual machines and many Arm systems report nothing, or nonsense.
  const std::int64_t level1 = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  const std::int64_t level2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (level1 > 0) sizes.level1 = std::clamp<std::int64_t>(level1, 16 << 10, 128 << 10);
  if (level2 > 0) sizes.level2 = std::clamp<std::int64_t>(level2, 256 << 10, 4 << 20);
#endif
  return sizes;
}

}  // namespace

InstructionSet widest_instruction_set() {
  static const InstructionSet widest = std::min(supported_set(), allowed_set());
  return widest;
}

InstructionSet instruction_set() {
  return std::min(widest_instruction_set(), current_cap.load(std::memory_order_relaxed));
}

void cap_instruction_set(InstructionSet cap) { current_cap = cap; }

bool can_use(Extension extension) {
  if (instruction_set() != InstructionSet::avx512) return false;
  if (extension == Extension::amx) {
    static const bool amx = environment_variable("RADDLE_CPU_ISA") != "avx512" && supports(Extension::amx);
    return amx;
  }
  static const bool vnni = supports(Extension::vnni);
  static const bool bfloat16_dots = supports(Extension::bfloat16_dots);
  return extension == Extension::vnni ? vnni : bfloat16_dots;
}

CacheSizes cache_sizes() {
  static const CacheSizes sizes = read_cache_sizes();
  return sizes;
}

}  // namespace raddle::runtime
