#pragma once

#include <string>

#include "ir/ir.h"

namespace raddle::ir {

/// For example `float32x8`.
std::string print(Type type);

/// One instruction, which need not be well formed.
std::string print(const Kernel& kernel, ValueId position);

}  // namespace raddle::ir
