#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "runtime/backend.h"
#include "runtime/driver/context.h"
#include "runtime/driver/kernel.h"

namespace raddle::runtime::driver {

/// The memory and the streams of a CUDA or HIP device.
class DriverBackend : public Backend {
 public:
  void* allocate(std::int64_t bytes) final;
  void free(void* memory, std::int64_t bytes) noexcept final;
  SharedWords allocate_shared_words(int count) final;
  void check_borrowed(const void* memory) final;

  std::unique_ptr<CommandStream> create_stream(bool is_default) final;
  std::unique_ptr<CommandStream> adopt_stream(void* native_handle) final;

 protected:
  /// `coherence` is the flag, if it takes one, that keeps pinned memory out of the device's caches.
  DriverBackend(const Api& api, int ordinal, unsigned coherence)
      : Backend(api.runtime, ordinal, true), api_(api), coherence_(coherence) {}

  virtual const Context& context() const = 0;

  /// Throws DeviceError if a workgroup of the kernel is too much for the device.
  void require_room(const std::string& entry, const KernelShape& shape) const;

 private:
  const Api& api_;
  unsigned coherence_;
};

/// Calls `open` with each device's ordinal. One card that no compiler supports does not take the others away;
/// if none opens, it throws DeviceError with the last reason, or else with `none_found`.
std::vector<std::unique_ptr<Backend>> open_devices(const Api& api, const char* none_found,
                                                   FunctionRef<std::unique_ptr<Backend>(int)> open);

}  // namespace raddle::runtime::driver
