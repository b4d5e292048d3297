#pragma once

#include <array>
#include <cstdint>

#include "kernels/contraction/host_work.h"

// The two ways in which `host_gemm` runs a product.

namespace raddle::kernels {

struct HostOperand {
  HostMatrix first;
  std::array<std::int64_t, 2> batch_strides;
  std::int64_t inner_batches;

  HostMatrix at(std::int64_t batch) const {
    if (batch < inner_batches) return first.advanced(batch * batch_strides[1]);
    return first.advanced(batch / inner_batches * batch_strides[0] +
                          batch % inner_batches * batch_strides[1]);
  }
  HostOperand transposed() const { return {first.transposed(), batch_strides, inner_batches}; }
};

/// The caller's product, or its transpose: the kernels treat their two operands very differently.
struct HostProblem {
  HostOperand a;
  HostOperand b;
  std::int64_t batches;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  Destination destination;
  bool is_transposed = false;

  HostProblem transposed() const {
    return {b.transposed(), a.transposed(), batches, n, m, k, destination, !is_transposed};
  }

  /// Whether sums can be built up where the result belongs.
  bool writes_in_place() const { return destination.output.direct != nullptr && !is_transposed; }

  void deliver(Corner corner, HostRows block, std::int64_t rows, std::int64_t columns) const {
    if (!is_transposed) return destination.deliver(corner, block.view(), rows, columns);
    destination.deliver({corner.batch, corner.column, corner.row}, block.view().transposed(), columns, rows);
  }
};

/// Whether `a` has so few rows that packing `b` would cost more than it saves.
bool is_skinny(const HostProblem& problem);
void multiply_skinny(const HostProblem& problem);

constexpr int blocking_count = 5;
void multiply_blocked(const HostProblem& problem, int blocking);

}  // namespace raddle::kernels
