#pragma once

#include <initializer_list>
#include <vector>

#include "kernels/convolution/convolution.h"
#include "ops/spatial.h"
#include "raddle/complex.h"
#include "raddle/convolution.h"

// What the kinds of convolution share. Past the checks, tensors have a batch axis and one dtype.

namespace raddle::ops {

/// The dtype of a convolution of the tensors that are defined. Throws unless they go together.
DType convolution_dtype(std::initializer_list<Tensor> tensors);
/// A gradient takes the other operand's conjugate.
inline Tensor conjugated(const Tensor& x) { return is_complex(x.dtype()) ? conj(x) : x; }
void require_bias(const Tensor& bias, std::int64_t channels);
/// Checks the shapes of a convolution's input and weight, and gives its windows.
Windows convolution_windows(const Shape& input, const Shape& weight, const nn::ConvolutionOptions& options);
/// The same for one of one to three axes whose result has the shape of `output_gradient`.
Windows gradient_windows(const Shape& input, const Shape& weight, const Tensor& output_gradient,
                         const nn::ConvolutionOptions& options);
/// The result's layout.
bool stays_channels_last(const Tensor& x, const Tensor& weight);

Tensor convolve(const Tensor& x, const Tensor& weight, const Windows& windows, std::int64_t groups,
                bool channels_last);
/// The same as a product, whatever the sizes. `operands` are those of `implicit_gemm`, in any layout.
Tensor multiply_patches(std::vector<Tensor> operands, const Windows& windows, std::int64_t groups,
                        bool channels_last, std::int64_t offset_groups = 0,
                        const kernels::Phases& phases = {});
/// `x` in a layout that `implicit_gemm` reads well.
Tensor with_adjacent_channels(const Tensor& x, std::int64_t groups);

/// `y` plus any bias, dense in that layout.
Tensor with_bias(const Tensor& y, const Tensor& bias, bool channels_last);

/// `with_bias` of `product(a, b)`, for operands of any dtypes. `product` is linear in both, and is called
/// with one dtype that kernels compute in: on each pair of parts, for complex operands.
Tensor biased_product(const Tensor& a, const Tensor& b, const Tensor& bias, bool channels_last,
                      FunctionRef<Tensor(const Tensor&, const Tensor&)> product);

}  // namespace raddle::ops
