#pragma once

#include <span>
#include <string>

#include "ir/ir.h"

namespace raddle::ir {

/// Throws InternalError, with the instruction and the broken rule, unless the kernel is well formed.
void verify(const Kernel& kernel);

/// The kernel as text, for people.
std::string print(const Kernel& kernel);

/// Merges equal pure instructions, drops unused ones, and lists the pure ones in an order that follows from
/// their uses alone. So the result does not depend on the order in which a C++ compiler evaluated the traced
/// operands.
Kernel simplify(const Kernel& kernel);

/// Expands float32 `Form::math` opcodes into plain arithmetic, for targets that have no vector form of them.
/// Those in `kept` stay. `sin` and `cos` expand into float64, so a target without it must keep them.
Kernel lower_math(const Kernel& kernel, std::span<const Op> kept = {});

/// Keeps 8-bit floats as bytes, and expands their casts into integer arithmetic.
Kernel lower_float8(Kernel kernel);

/// Splits each complex value into two real ones, which memory holds side by side.
Kernel lower_complex(Kernel kernel);

/// What every traced kernel goes through before a back end sees it.
inline Kernel finalize(const Kernel& kernel) {
  const Kernel primitive = lower_complex(lower_float8(kernel));
  verify(primitive);
  return simplify(primitive);
}

}  // namespace raddle::ir
