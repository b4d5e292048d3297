#pragma once

#include <mutex>

#include "runtime/webgpu/probe.h"
#include "runtime/webgpu/transfers.h"

namespace raddle::runtime::webgpu {

/// An open device. Whoever uses its parts holds the mutex.
struct Gpu {
  Gpu(const std::string& name, Owned<DeviceHandle> device, bool stores_components)
      : context(name, std::move(device)),
        batcher(context),
        behaviour(probe(context, batcher, stores_components)),
        transfers(context, batcher, behaviour.target) {}

  std::mutex mutex;
  Context context;
  Batcher batcher;
  const Behaviour behaviour;
  Transfers transfers;
};

}  // namespace raddle::runtime::webgpu
