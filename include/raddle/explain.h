#pragma once

#include <cstdint>
#include <string>

#include "raddle/tensor.h"

namespace raddle {

enum class ExplainFormat : std::uint8_t {
  text,
  json,
  dot,  ///< For Graphviz.
};

struct ExplainOptions {
  bool ir = false;      ///< Adds each kernel's intermediate form, which is for reading and may change.
  bool source = false;  ///< Adds what the device's compiler is given.
  ExplainFormat format = ExplainFormat::text;
};

/// The kernels that a pending tensor still waits for: the operations in each, its variant, the bytes that it
/// moves, and why it is not fused with the next. It runs nothing; `ir` and `source` compile the kernels.
RADDLE_API std::string explain(const Tensor& x, const ExplainOptions& options = {});

}  // namespace raddle
