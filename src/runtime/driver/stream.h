#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/driver/context.h"

namespace raddle::runtime::driver {

/// A `blocking` stream is ordered with the legacy default stream.
std::unique_ptr<CommandStream> create_stream(const Context& context, bool blocking);

/// Works on the caller's stream, and leaves it alive. Throws ValueError if it belongs to another device.
std::unique_ptr<CommandStream> adopt_stream(const Context& context, StreamHandle handle);

}  // namespace raddle::runtime::driver
