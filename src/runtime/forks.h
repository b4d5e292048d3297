#pragma once

// A GPU's driver does not survive `fork`: its threads are gone, and a call may hang or harm the parent's
// work. So a child never calls the drivers of the GPUs that its parent had opened, not even to free
// something.

namespace raddle::runtime {

class Backend;

void watch_for_forks(const Backend& backend);
bool is_inherited(const Backend& backend) noexcept;
/// Throws DeviceError if it is.
void refuse_inherited(const Backend& backend);

}  // namespace raddle::runtime
