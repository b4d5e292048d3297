#pragma once

#include "raddle/dtype.h"

// Only the sources that src/CMakeLists.txt gives RADDLE_LEFT_OUT_DTYPES may include this.

namespace raddle::runtime {

template <DType... dtypes>
constexpr bool is_none_of([[maybe_unused]] DType dtype) {
  return ((dtype != dtypes) && ...);
}

/// Whether the build has the CPU's vectorised loops for `dtype`. Without them, plain code does the same work.
constexpr bool is_precompiled(DType dtype) { return is_none_of<RADDLE_LEFT_OUT_DTYPES>(dtype); }

}  // namespace raddle::runtime
