#pragma once

#include <array>
#include <cstdint>

#include "kernels/contraction/host_work.h"

// The ways in which `host_gemm` runs a product. Routines call `multiply_blocked` with operands of their
// own.

namespace raddle::kernels {

/// An operand that is computed block by block, as a matrix of `outer` (m or n) by k.
class HostSource {
 public:
  struct Block {
    std::int64_t batch;
    std::int64_t outer;  ///< Its first.
    std::int64_t k;      ///< A multiple of 32.
    std::int64_t outers;
    std::int64_t depth;  ///< A multiple of 32, unless the block is the last along k.
  };

  explicit HostSource(bool rows_along_k) : along_k(rows_along_k) {}
  virtual ~HostSource() = default;

  /// Writes `[outers, depth]` if `along_k`, and else `[depth, outers]`. Each row has room for whole vectors,
  /// whose spare lanes may be left alone or set to anything finite. Called from any of the pool's threads,
  /// whose `Scratch::task` is taken.
  virtual void fill(const Block& block, HostRows target) const = 0;
  /// Unless `along_k`: writes a dense `[depth, width]` panel for each `width` outers. `lanes` make a vector.
  virtual void fill_panels(const Block& block, float* panels, std::int64_t width, std::int64_t lanes) const;

  const bool along_k;
};

struct HostOperand {
  HostMatrix first = {nullptr, float32, 0, 0};  ///< `[m, k]` or `[k, n]`.
  std::array<std::int64_t, 2> batch_strides = {};
  std::int64_t inner_batches = 1;
  const HostSource* source = nullptr;  ///< If set, the rest is left as it is.

  HostMatrix at(std::int64_t batch) const {
    if (batch < inner_batches) return first.advanced(batch * batch_strides[1]);
    return first.advanced(batch / inner_batches * batch_strides[0] +
                          batch % inner_batches * batch_strides[1]);
  }
  HostOperand transposed() const { return {first.transposed(), batch_strides, inner_batches, source}; }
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
  /// If set, each batch has only so many of the `m` rows, or none. Only for `multiply_blocked`.
  const std::int64_t* batch_rows = nullptr;
  bool is_transposed = false;

  HostProblem transposed() const {
    return {b.transposed(), a.transposed(), batches, n, m, k, destination, batch_rows, !is_transposed};
  }

  std::int64_t rows_of(std::int64_t batch) const {
    return batch_rows != nullptr && !is_transposed ? batch_rows[batch] : m;
  }
  std::int64_t columns_of(std::int64_t batch) const {
    return batch_rows != nullptr && is_transposed ? batch_rows[batch] : n;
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

/// For float64 operands, whose result is float64 too. A source writes pairs of floats, and runs along k for
/// `a` alone.
void multiply_doubles(const HostProblem& problem);

}  // namespace raddle::kernels
