#pragma once

// Makes Highway build one copy of a file for each InstructionSet, without needing its library. Include this
// before any Highway header:
//
//   #include "runtime/cpu/highway_targets.h"
//
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "folder/this_file.cpp"
//   #include <hwy/foreach_target.h>
//   #include <hwy/highway.h>
//
//   HWY_BEFORE_NAMESPACE();
//   namespace raddle::folder::HWY_NAMESPACE {
//   void work(int argument) { ... }
//   }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   namespace raddle::folder {
//   void work(int argument) { RADDLE_DISPATCH(work)(argument); }
//   }
//   #endif

#include "runtime/cpu/instruction_set.h"

// Highway's assertions live in its library, and abort.
#define HWY_IS_DEBUG_BUILD 0
#define HWY_DISABLE_PCLMUL_AES

#ifdef __x86_64__
// Highway 1.0.3 has no SSE2 target, and would fall back on scalar code.
#define HWY_WANT_SSSE3 1
#define HWY_DISABLED_TARGETS (~(HWY_SSSE3 | HWY_AVX2 | HWY_AVX3))
#else
// Vectors always have a size that the compiler knows, so they can be members and array elements.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#endif

/// A pointer to the build of `function` for the instruction set in use. Use it under `#if HWY_ONCE`, in the
/// namespace that encloses HWY_NAMESPACE.
#define RADDLE_DISPATCH(function)                                                            \
  ::raddle::runtime::choose_build(&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), \
                                  HWY_CHOOSE_AVX3(function))
