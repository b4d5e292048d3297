#pragma once

#include "runtime/outside/outside_backend.h"

namespace raddle::runtime::outside {

/// Those that `load_runtime` and `RADDLE_RUNTIMES` have added. They stay for the rest of the process.
std::vector<const LoadedRuntime*> loaded_runtimes();

}  // namespace raddle::runtime::outside
