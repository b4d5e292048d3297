#pragma once

#include <memory>

#include "runtime/metal/gpu.h"

namespace raddle::runtime::metal {

/// A stream with a command queue of its own.
std::unique_ptr<CommandStream> create_stream(Gpu& gpu);

}  // namespace raddle::runtime::metal
