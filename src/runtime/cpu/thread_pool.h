#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace raddle::runtime {

/// Calls `body(first, stop)` on ranges that together cover 0 to `count`, on up to `threads()` threads, the
/// caller among them. The first exception is thrown again here. A single item, a nested call, and a call that
/// finds the pool busy all run on the caller's thread. Allocates nothing once the workers exist.
void parallel_for(std::int64_t count, FunctionRef<void(std::int64_t first, std::int64_t stop)> body);

}  // namespace raddle::runtime
