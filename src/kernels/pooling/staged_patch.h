#pragma once

#include <optional>

#include "kernels/pooling/sampling_routine.h"

// A GPU's cache serves a gather one line at a time, and a turned or warped run of a plane crosses many. So a
// workgroup copies the box around its patch's taps to shared memory, for a few channels at a time.

namespace raddle::kernels {

/// The grain for planar images of two axes, if the device and the input allow it.
std::optional<PixelGrain> staged_grain(const Problem& problem, const SpatialGeometry& geometry,
                                       const runtime::Capabilities& capabilities);

/// Samples the strip of channels from `pixel` on, and finishes it if `is_real`. The offsets of the taps, down
/// and across, are coordinates. A patch whose taps lie far apart reads them directly.
void sample_staged(const PixelCode& in, const Pixel& pixel, Value is_real,
                   const std::vector<std::vector<Tap>>& axes);

}  // namespace raddle::kernels
