#pragma once

#include "runtime/metal/gpu.h"

namespace raddle::runtime::metal {

/// Which fragment opcodes give the right answer on a device.
struct MatrixSupport {
  bool products = false;
  bool rows = false;  ///< These rely on a layout that the language leaves open.
};

/// Runs each fragment opcode once on `dtype`, or recalls the outcome from the disk cache.
MatrixSupport try_matrices(Gpu& gpu, DType dtype);

}  // namespace raddle::runtime::metal
