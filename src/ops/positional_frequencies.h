#pragma once

#include "raddle/positional.h"

namespace raddle::ops {

/// How far each of the `size / 2` pairs turns for a step in position: `[pairs]`, or with sections
/// `[sections, pairs]`, which is 0 where a pair is another section's. `options` has been checked.
Tensor rope_frequencies(std::int64_t size, const nn::RopeOptions& options, DType dtype, Device device);

/// What YaRN scales the rotated elements by.
double attention_factor(const nn::YarnScaling& yarn);

}  // namespace raddle::ops
