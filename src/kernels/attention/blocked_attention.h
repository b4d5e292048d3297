#pragma once

#include <memory>

#include "kernels/variant.h"

namespace raddle::kernels {

/// `host_attention`, with the score program and the fused steps compiled as functions that it calls on tiles.
std::unique_ptr<Variant> blocked_attention();

}  // namespace raddle::kernels
