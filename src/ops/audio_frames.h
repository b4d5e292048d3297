#pragma once

#include "raddle/audio.h"

// What the short-time transform and the mel front end share.

namespace raddle::audio {

/// A real signal as float32 or float64.
Tensor as_signal(const Tensor& x);
void require_framing(std::int64_t n_fft, std::int64_t hop_length);
/// `weights` in the middle of `n_fft` zeros.
Tensor centered(const Tensor& weights, std::int64_t n_fft);
/// Pads the last axis.
Tensor padded(const Tensor& x, PadWidth width, PadMode mode);

}  // namespace raddle::audio
