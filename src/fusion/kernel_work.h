#pragma once

#include <string>

#include "raddle/dtype.h"
#include "raddle/shape.h"

namespace raddle::fusion {

struct Group;
class Lowering;

/// What a group's kernel does, for people. Each element counts once, however often it is read.
struct KernelWork {
  std::string operations;
  Shape shape;
  DType dtype = float32;  ///< Of its anchor, or else of its last result.
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  double flops = 0;  ///< Of its matrix products.
};

/// Before the group runs.
KernelWork work_of(const Group& group, const Lowering& lowered);

}  // namespace raddle::fusion
