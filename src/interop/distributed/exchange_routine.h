#pragma once

#include "interop/distributed/communicator.h"

namespace raddle::interop {

/// Puts an exchange on this thread's stream, behind all that is queued there, and submits it: ranks must meet
/// in the order of their calls, whether or not they read the results. `input` is contiguous, or undefined if
/// this rank gives nothing. With no `shape`, it gets nothing.
Tensor submit_exchange(Communicator& group, const Exchange& exchange, const Tensor& input,
                       const std::optional<Shape>& shape, DType dtype, Device device);

}  // namespace raddle::interop
