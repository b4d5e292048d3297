#include "core/fail.h"
#include "runtime/backend.h"

namespace raddle::runtime {

std::vector<std::unique_ptr<Backend>> discover_metal() { fail<DeviceError>("it is not written yet."); }

}  // namespace raddle::runtime
