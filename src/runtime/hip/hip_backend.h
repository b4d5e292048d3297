#pragma once

#include "runtime/backend.h"
#include "runtime/hip/driver.h"

namespace raddle::runtime::hip {

/// The devices of a started driver, which must outlive them. Throws DeviceError if none can be used.
std::vector<std::unique_ptr<Backend>> open_backends(const Driver& driver);

}  // namespace raddle::runtime::hip
