#pragma once

#include <memory>
#include <vector>

#include "raddle/tensor.h"
#include "runtime/backend.h"

// Tensors that are kept for GPU work that no stream of Raddle's knows about. No thread watches them: the
// calls that could use their memory release them.

namespace raddle::fusion {

/// Keeps `tensors`, which are on `backend`, until `finished` is done.
void pin_until(const runtime::Backend& backend, std::shared_ptr<runtime::Marker> finished,
               std::vector<Tensor> tensors);

/// For one device, or for all. It runs the caller's owners, so no queue's lock may be held.
void release_finished_pins(const runtime::Backend* backend = nullptr) noexcept;

}  // namespace raddle::fusion
