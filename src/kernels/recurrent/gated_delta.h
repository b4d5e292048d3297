#pragma once

#include "kernels/recurrent/tiled_routine.h"

namespace raddle::kernels {

/// A column of the state lives in the registers of one team.
inline constexpr std::int64_t largest_delta_key_size = 1024;

struct DeltaGeometry {
  std::int64_t batch = 0;
  std::int64_t length = 0;
  std::int64_t heads = 0;
  std::int64_t key_heads = 0;
  std::int64_t key_size = 0;
  std::int64_t value_size = 0;
  double scale = 1;
  bool normalizes = false;
  std::array<Strides3, 5> strides = {};  ///< Of `q`, `k`, `v`, `g` and `beta`, along batch, time and head.
};

/// The gated delta rule. Operands: the five above, whose vectors are consecutive, memory for the last state,
/// and perhaps the first state. States are row-major.
std::shared_ptr<const Routine> gated_delta_routine(const DeltaGeometry& geometry,
                                                   const runtime::Capabilities& capabilities);

}  // namespace raddle::kernels
