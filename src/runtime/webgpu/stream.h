#pragma once

#include "runtime/backend.h"
#include "runtime/webgpu/gpu.h"

namespace raddle::runtime::webgpu {

std::unique_ptr<CommandStream> create_stream(Gpu& gpu);

/// Submits the work so far and then `commands`, and marks the end of both.
std::unique_ptr<Marker> submit(Gpu& gpu, std::span<const CommandBufferHandle> commands);

}  // namespace raddle::runtime::webgpu
