#pragma once

#include <atomic>

#include "runtime/cuda/driver.h"
#include "runtime/driver/context.h"

namespace raddle::runtime::cuda {

/// A device's primary context, which the CUDA runtime API and so other libraries use too.
class PrimaryContext final : public driver::Context {
 public:
  PrimaryContext(const Driver& driver, int device) : Context(driver), driver_(driver), device_(device) {}

  const Driver& functions() const { return driver_; }

  driver::PointerFacts inspect(const void* pointer) const override;
  StreamHandle accept_stream(StreamHandle stream) const override;

 private:
  std::optional<int> enter() const override;
  void leave(int previous) const noexcept override;
  ContextHandle handle() const;

  const Driver& driver_;
  int device_;
  mutable std::atomic<ContextHandle> handle_ = nullptr;
};

}  // namespace raddle::runtime::cuda
