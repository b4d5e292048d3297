#pragma once

#include "runtime/driver/context.h"
#include "runtime/hip/driver.h"

namespace raddle::runtime::hip {

/// HIP has no contexts: each thread has a current device, which other libraries rely on too.
class DeviceContext final : public driver::Context {
 public:
  DeviceContext(const Driver& driver, int ordinal) : Context(driver), driver_(driver), ordinal_(ordinal) {}

  const Driver& functions() const { return driver_; }

  driver::PointerFacts inspect(const void* pointer) const override;
  StreamHandle accept_stream(StreamHandle stream) const override;

 private:
  std::optional<int> enter() const override;
  void leave(int previous) const noexcept override { driver_.succeeded(driver_.set_device(previous)); }

  const Driver& driver_;
  int ordinal_;
};

}  // namespace raddle::runtime::hip
