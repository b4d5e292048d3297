#pragma once

#include <algorithm>
#include <cstddef>

#include "core/arithmetic.h"
#include "runtime/backend.h"
#include "runtime/metal/api.h"

namespace raddle::runtime::metal {

/// What a `Binding::memory` points to. The processor and the GPU share the bytes.
struct Buffer {
  /// Null if the device is out of memory. Needs a pool.
  static std::unique_ptr<Buffer> create(Id device, std::int64_t bytes) {
    // Whole units keep the small buffers that Metal packs into one page aligned.
    constexpr std::int64_t unit = 256;
    Owned object(
        api().new_buffer(device, round_up(std::max(bytes, unit), unit), ResourceOptions::shared_storage));
    if (!object) return nullptr;
    auto buffer = std::make_unique<Buffer>();
    buffer->host = static_cast<std::byte*>(api().contents(object.get()));
    buffer->address = api().gpu_address(object.get());
    buffer->object = std::move(object);
    return buffer->host != nullptr ? std::move(buffer) : nullptr;
  }

  static const Buffer& of(const Binding& binding) { return *static_cast<const Buffer*>(binding.memory); }

  Owned object;
  std::byte* host = nullptr;
  std::uint64_t address = 0;
};

}  // namespace raddle::runtime::metal
