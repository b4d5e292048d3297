#pragma once

#include <cstdint>

#include "raddle/distributed.h"

namespace raddle::interop {

/// One call among the ranks of a group, as MPI and NCCL take it.
struct Exchange {
  enum class Kind : std::uint8_t {
    all_reduce,
    reduce_scatter,
    all_gather,
    all_to_all,
    broadcast,
    send,
    receive
  };

  Kind kind = Kind::all_reduce;
  /// Of what one rank gives to one other.
  std::int64_t bytes = 0;
  /// A reduction's numbers: int32, int64, float32 or float64. It is never a mean.
  DType numbers = float32;
  distributed::Reduction reduction = distributed::Reduction::sum;
  int peer = 0;  ///< The root, the destination or the source.

  bool is_collective() const { return kind != Kind::send && kind != Kind::receive; }
};

}  // namespace raddle::interop
