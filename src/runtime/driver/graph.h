#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/driver/context.h"

namespace raddle::runtime::driver {

/// The commands as a graph that is launched on `stream`.
std::unique_ptr<Replay> prepare_graph(const Context& context, StreamHandle stream,
                                      const CommandList& commands);

}  // namespace raddle::runtime::driver
