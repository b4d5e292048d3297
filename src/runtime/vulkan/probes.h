#pragma once

#include "runtime/vulkan/session.h"

namespace raddle::runtime::vulkan {

/// Vulkan leaves it to the driver how conversions to 16-bit floats round, and which elements of a matrix each
/// thread holds. This measures both with small kernels, and takes from `card` what does not behave as the IR
/// says. The answers are kept on disk.
void probe_device(Session& session, Card& card);

}  // namespace raddle::runtime::vulkan
