#pragma once

#include <memory>
#include <vector>

#include "kernels/routine.h"

// Small products of different shapes in one launch.

namespace raddle::kernels {

/// A kernel cannot choose among its bindings as it runs, so this one reaches every operand by its distance
/// from the first. That takes a GPU whose memory is one space of addresses.
inline bool groups_products(const runtime::Capabilities& capabilities) {
  return capabilities.is_gpu() && capabilities.has_addresses && !capabilities.simulated;
}

/// With the result, their operands fit in the bindings of such a GPU.
inline constexpr int most_grouped_products = 15;

/// The products have no batches, and agree in their dtype and in the axes that their operands are contiguous
/// along. Operands: a and b of each, and then any others up to twice `most_grouped_products`, so that one
/// kernel serves every count. The result holds the products one after another.
std::shared_ptr<const Routine> grouped_gemm(std::vector<ContractionGeometry> products);

}  // namespace raddle::kernels
