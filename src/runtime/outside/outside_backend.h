#pragma once

#include "core/function_ref.h"
#include "runtime/backend.h"

namespace raddle::runtime::outside {

struct LoadedRuntime {
  std::string file;
  std::string name;
  std::vector<std::unique_ptr<Backend>> backends;
};

/// Opens the library and its devices. Throws FileError with the cause alone.
LoadedRuntime open_runtime(const std::string& path, FunctionRef<bool(std::string_view name)> is_taken);

}  // namespace raddle::runtime::outside
