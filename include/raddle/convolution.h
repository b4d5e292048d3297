#pragma once

#include <cstdint>

#include "raddle/tensor.h"

// Inputs are `[batch, channels]` and then the spatial axes. If the channels of each pixel are side by side in
// memory, so are the result's. An option of type `Shape` is one number, or one for each spatial axis.

namespace raddle::nn {

struct ConvolutionOptions {
  Shape stride = {1};
  Shape padding = {0};  ///< Zeros on both sides.
  Shape dilation = {1};
  std::int64_t groups = 1;
  /// Pads so that the result has the input's size, with any odd zero at the end. Python's `padding="same"`.
  bool same_size = false;
};

/// `weight` is `[outputs, channels / groups]` and then the kernel's sizes. The batch axis may be left out.
RADDLE_API Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                         const ConvolutionOptions& options = {});
RADDLE_API Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                         const ConvolutionOptions& options = {});
RADDLE_API Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                         const ConvolutionOptions& options = {});

/// The gradient of a convolution of one to three axes with respect to its input, given its result's.
RADDLE_API Tensor conv_input_gradient(const Shape& input_shape, const Tensor& weight,
                                      const Tensor& output_gradient, const ConvolutionOptions& options = {});
/// The same with respect to its weight.
RADDLE_API Tensor conv_weight_gradient(const Tensor& x, const Shape& weight_shape,
                                       const Tensor& output_gradient, const ConvolutionOptions& options = {});

struct TransposedConvolutionOptions {
  Shape stride = {1};
  Shape padding = {0};         ///< Cut from both sides of the result.
  Shape output_padding = {0};  ///< Added to its end.
  std::int64_t groups = 1;
  Shape dilation = {1};
};

/// `weight` is `[channels, outputs / groups]` and then the kernel's sizes. The batch axis may be left out.
RADDLE_API Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                                   const TransposedConvolutionOptions& options = {});
RADDLE_API Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                                   const TransposedConvolutionOptions& options = {});
RADDLE_API Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                                   const TransposedConvolutionOptions& options = {});

struct CausalConvolutionOptions {
  std::int64_t dilation = 1;
};

/// A convolution of `[batch, channels, length]` in which no output sees a later input. `weight` is
/// `[channels, taps]`, or `[outputs, channels / groups, taps]`.
RADDLE_API Tensor causal_conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                                const CausalConvolutionOptions& options = {});

struct CausalStep {
  Tensor output;
  Tensor state;
};

/// Continues `causal_conv1d` over the next positions. The state is the last `(taps - 1) * dilation` inputs,
/// and is left undefined at the start.
RADDLE_API CausalStep causal_conv1d_step(const Tensor& x, const Tensor& state, const Tensor& weight,
                                         const Tensor& bias = {},
                                         const CausalConvolutionOptions& options = {});

struct DeformableConvolutionOptions {
  Shape stride = {1};
  Shape padding = {0};
  Shape dilation = {1};
  /// Scales each tap: `[batch, offset groups * taps, height, width]`.
  Tensor mask = {};
};

/// `conv2d` whose taps are moved, and interpolated linearly. `offset` holds a step down and a step across for
/// each tap of each output pixel: `[batch, offset groups * taps * 2, height, width]`.
RADDLE_API Tensor deform_conv2d(const Tensor& x, const Tensor& offset, const Tensor& weight,
                                const Tensor& bias = {}, const DeformableConvolutionOptions& options = {});

}  // namespace raddle::nn
