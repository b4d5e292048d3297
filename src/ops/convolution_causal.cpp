#include "ops/convolution.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/reduction.h"

namespace raddle::nn {
namespace {

using ops::OperationScope;

/// The operands in one dtype, and windows that end at each position.
struct Causal {
  Causal(const Tensor& input, const Tensor& given_weight, const Tensor& bias, const Tensor& state,
         std::int64_t dilation) {
    const DType dtype = ops::convolution_dtype({input, given_weight, bias, state});
    x = ops::converted(input, dtype);
    weight = ops::converted(given_weight.ndim() == 2 ? expand_dims(given_weight, 1) : given_weight, dtype);
    if (x.ndim() != 3 || weight.ndim() != 3 || weight.shape(1) == 0 || x.shape(1) % weight.shape(1) != 0) {
      fail<ValueError>(
          "{}: needs an input [batch, channels, length] and a weight [channels, taps] or [outputs, channels "
          "/ groups, taps], not {} and {}.",
          OperationScope::name(), input.shape(), given_weight.shape());
    }
    groups = x.shape(1) / weight.shape(1);
    windows = ops::convolution_windows({x.shape(0), x.shape(1), 1}, weight.shape(),
                                       {.dilation = {dilation}, .groups = groups, .same_size = true});
    ops::require_bias(bias, weight.shape(0));
    window().input = window().output = x.shape(2);
    window().padding = window().span() - 1;
  }

  kernels::WindowAxis& window() { return windows[kernels::width_axis]; }

  Tensor convolve(const Tensor& input, const Tensor& bias, bool channels_last) const {
    return ops::biased_product(input, weight, bias, channels_last, [&](const Tensor& a, const Tensor& b) {
      return ops::convolve(a, b, windows, groups, channels_last);
    });
  }

  Tensor x;
  Tensor weight;
  std::int64_t groups;
  ops::Windows windows;
};

/// `concat` for one new position, as elementwise steps that fuse with what reads them.
Tensor append_one(const Tensor& state, const Tensor& x) {
  const std::int64_t history = state.shape(2);
  const Shape shape = {x.shape(0), x.shape(1), history + 1};
  const Tensor positions = broadcast_to(arange(history + 1, int32, x.device()), shape);
  return where(positions < history, take_along_axis(state, minimum(positions, history - 1), 2), x);
}

}  // namespace

Tensor causal_conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                     const CausalConvolutionOptions& options) {
  const OperationScope scope("causal_conv1d");
  const Causal causal(x, weight, bias, {}, options.dilation);
  return causal.convolve(causal.x, bias, ops::is_channels_last(x));
}

CausalStep causal_conv1d_step(const Tensor& x, const Tensor& state, const Tensor& weight, const Tensor& bias,
                              const CausalConvolutionOptions& options) {
  const OperationScope scope("causal_conv1d_step");
  Causal causal(x, weight, bias, state, options.dilation);
  const DType dtype = causal.x.dtype();
  const std::int64_t history = causal.window().padding;
  const Shape shape = {x.shape(0), x.shape(1), history};
  if (state.defined() && state.shape() != shape) {
    fail<ValueError>(
        "causal_conv1d_step: an input of shape {} and a weight of shape {} need a state of shape {}, not {}.",
        x.shape(), weight.shape(), shape, state.shape());
  }
  const Tensor past = state.defined() ? ops::converted(state, dtype) : zeros(shape, dtype, x.device());
  const bool is_depthwise = causal.weight.shape(0) == x.shape(1) && causal.weight.shape(1) == 1;
  if (x.shape(2) == 1 && history > 0 && is_depthwise && options.dilation == 1) {
    const Tensor joined = append_one(past, causal.x);
    const Tensor y = sum(ops::converted(joined, accumulator_of(dtype)) * squeeze(causal.weight, 1), 2);
    return {expand_dims(ops::converted(bias.defined() ? y + bias : y, dtype), 2),
            slice(joined, {ellipsis, Slice{1}})};
  }

  const bool channels_last = ops::is_channels_last(x);
  Tensor joined = causal.x;
  if (state.defined() || x.shape(2) < history) {
    joined =
        channels_last
            ? ops::channels_from_end(concat({ops::channels_to_end(past), ops::channels_to_end(causal.x)}, 1))
            : concat({past, causal.x}, 2);
    causal.window().input = joined.shape(2);
    causal.window().padding = 0;
  }
  // A copy lets go of the long sequence.
  return {causal.convolve(joined, bias, channels_last),
          copy(slice(joined, {ellipsis, Slice{joined.shape(2) - history}}))};
}

}  // namespace raddle::nn
