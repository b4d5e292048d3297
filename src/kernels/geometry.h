#pragma once

#include <array>
#include <cstdint>

#include "core/layout.h"
#include "raddle/dtype.h"
#include "raddle/semiring.h"

// The sizes and strides of a contraction. Strides count elements, and may be zero or negative.

namespace raddle::kernels {

/// `out[batch, m, n] = sum over k of a[batch, m, k] * b[batch, k, n]`. No size is zero.
/// The output's batch is `outer * batches[1] + inner`.
struct ContractionGeometry {
  DType dtype = float32;  ///< Of both operands.
  std::array<std::int64_t, 2> batches = {1, 1};
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::array<std::int64_t, 4> a_strides = {};  ///< Outer batch, inner batch, m, k.
  std::array<std::int64_t, 4> b_strides = {};  ///< Outer batch, inner batch, k, n.
};

/// Axes that count as one, in row-major order, though they lie anywhere in the two operands.
struct Modes {
  Shape extents;
  std::array<Strides, 2> strides;  ///< 0 in an operand that lacks them.

  int count() const { return extents.size(); }
  std::int64_t size() const { return element_count(extents); }

  /// Adds an innermost axis, unless its extent is 1 or it merges with the one before.
  void push_back(std::int64_t extent, std::array<std::int64_t, 2> steps) {
    if (extent == 1) return;
    if (count() == 0 || strides[0].back() != steps[0] * extent || strides[1].back() != steps[1] * extent) {
      extents.push_back(1);
      for (Strides& own : strides) own.push_back(0);
    }
    extents.back() *= extent;
    for (const int operand : {0, 1}) strides[operand].back() = steps[operand];
  }
};

/// `out[batch, m, n] = sum over k of a[batch, m, k] * b[batch, k, n]`, where each index is any number of
/// axes.
struct ModeGeometry {
  DType dtype = float32;  ///< Of both operands.
  Modes batch = {};
  Modes m = {};
  Modes n = {};
  Modes k = {};
  std::array<bool, 2> conjugates = {};
  Semiring semiring = Semiring::plus_times;

  const Modes& outer(int operand) const { return operand == 0 ? m : n; }
};

}  // namespace raddle::kernels
