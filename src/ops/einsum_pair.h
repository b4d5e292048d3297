#pragma once

#include "fusion/graph.h"
#include "ops/einsum_network.h"

// The single steps of a contraction.

namespace raddle::ops {

/// A tensor whose axes stand for different indices.
struct Factor {
  Tensor tensor;
  std::vector<int> indices;
  bool is_conjugated = false;  ///< Its values are the conjugates of the tensor's.

  /// The view with one axis for each of `axes`, which broadcasts where it lacks the index.
  Tensor along(const std::vector<int>& axes, const Shape& shape) const;
};

struct PairSizes {
  double batch = 1;
  double m = 1;
  double n = 1;
  double k = 1;
};

/// The most elements that `contract_pair` takes beside its result, if it has room.
double pair_workspace(PairSizes sizes, DType dtype, Device device);

/// Sums over the indices that are not `kept`, which both must have. The result's axes are in the order that
/// suits memory.
Factor contract_pair(Factor a, Factor b, const Legs& kept, Semiring semiring, bool has_room);

/// Sums over the indices that are not `kept`.
Factor sum_alone(Factor x, const Legs& kept, Semiring semiring);

// Element by element.
Tensor add_in(Semiring semiring, const Operand& a, const Operand& b);
Tensor multiply_in(Semiring semiring, const Operand& a, const Operand& b);

}  // namespace raddle::ops
