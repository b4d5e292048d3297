#include "raddle/convolution.h"

#include <nanobind/stl/pair.h>

#include <utility>

#include "bindings.h"

namespace raddle::python {
namespace {

using Padding = std::variant<std::string, Shape>;

nn::ConvolutionOptions options_of(const char* name, const Shape& stride, const Padding& padding,
                                  const Shape& dilation, std::int64_t groups) {
  if (const Shape* sizes = std::get_if<Shape>(&padding)) return {stride, *sizes, dilation, groups};
  const auto& word = std::get<std::string>(padding);
  if (word != "same" && word != "valid")
    throw ValueError(std::string(name) + ": padding must be numbers, 'same' or 'valid', not '" + word + "'.");
  return {stride, {0}, dilation, groups, word == "same"};
}

void bind_forward(nb::module_& module, const char* name, decltype(&nn::conv1d) function) {
  module.def(
      name,
      [=](const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Shape& stride,
          const Padding& padding, const Shape& dilation, std::int64_t groups) {
        return function(x, weight, bias.value_or(Tensor()),
                        options_of(name, stride, padding, dilation, groups));
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, without_gil,
      "Convolves `[batch, channels, ...]` with a weight `[outputs, channels / groups, ...]`.\n\n`padding` is "
      "numbers, "
      "\"same\" or \"valid\". A channels-last input gives a channels-last result.");
}

void bind_transposed(nb::module_& module, const char* name, decltype(&nn::conv_transpose1d) function) {
  module.def(
      name,
      [=](const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Shape& stride,
          const Shape& padding, const Shape& output_padding, std::int64_t groups, const Shape& dilation) {
        return function(x, weight, bias.value_or(Tensor()),
                        {stride, padding, output_padding, groups, dilation});
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "output_padding"_a = 0,
      "groups"_a = 1, "dilation"_a = 1, without_gil,
      "The transposed convolution of `[batch, channels, ...]` with a weight `[channels, outputs / groups, "
      "...]`.");
}

void bind_gradients(nb::module_& module) {
  module.def(
      "conv_input_gradient",
      [](const Shape& input_shape, const Tensor& weight, const Tensor& output_gradient, const Shape& stride,
         const Padding& padding, const Shape& dilation, std::int64_t groups) {
        return nn::conv_input_gradient(input_shape, weight, output_gradient,
                                       options_of("conv_input_gradient", stride, padding, dilation, groups));
      },
      "input_shape"_a, "weight"_a, "output_gradient"_a, "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, without_gil,
      "The gradient of `conv1d`, `conv2d` or `conv3d` with respect to its input, given its result's.");
  module.def(
      "conv_weight_gradient",
      [](const Tensor& x, const Shape& weight_shape, const Tensor& output_gradient, const Shape& stride,
         const Padding& padding, const Shape& dilation, std::int64_t groups) {
        return nn::conv_weight_gradient(
            x, weight_shape, output_gradient,
            options_of("conv_weight_gradient", stride, padding, dilation, groups));
      },
      "x"_a, "weight_shape"_a, "output_gradient"_a, "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, without_gil,
      "The gradient of `conv1d`, `conv2d` or `conv3d` with respect to its weight, given its result's.");
}

void bind_causal(nb::module_& module) {
  module.def(
      "causal_conv1d",
      [](const Tensor& x, const Tensor& weight, const OptionalTensor& bias, std::int64_t dilation) {
        return nn::causal_conv1d(x, weight, bias.value_or(Tensor()), {dilation});
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "dilation"_a = 1, without_gil,
      "A convolution of `[batch, channels, length]` in which no output sees a later input.\n\n`weight` is "
      "`[channels, taps]`, or `[outputs, channels / groups, taps]`.");
  module.def(
      "causal_conv1d_step",
      [](const Tensor& x, const OptionalTensor& state, const Tensor& weight, const OptionalTensor& bias,
         std::int64_t dilation) {
        nn::CausalStep step =
            nn::causal_conv1d_step(x, state.value_or(Tensor()), weight, bias.value_or(Tensor()), {dilation});
        return std::pair(std::move(step.output), std::move(step.state));
      },
      "x"_a, "state"_a.none(), "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "dilation"_a = 1,
      without_gil,
      "Continues `causal_conv1d` over the next positions, and returns the output and the new state.\n\nThe "
      "state is the "
      "last `(taps - 1) * dilation` inputs, and None at the start.");
}

}  // namespace

void bind_convolution(nb::module_& module) {
  bind_forward(module, "conv1d", nn::conv1d);
  bind_forward(module, "conv2d", nn::conv2d);
  bind_forward(module, "conv3d", nn::conv3d);
  bind_transposed(module, "conv_transpose1d", nn::conv_transpose1d);
  bind_transposed(module, "conv_transpose2d", nn::conv_transpose2d);
  bind_transposed(module, "conv_transpose3d", nn::conv_transpose3d);
  bind_gradients(module);
  bind_causal(module);
  module.def(
      "deform_conv2d",
      [](const Tensor& x, const Tensor& offset, const Tensor& weight, const OptionalTensor& bias,
         const Shape& stride, const Shape& padding, const Shape& dilation, const OptionalTensor& mask) {
        return nn::deform_conv2d(x, offset, weight, bias.value_or(Tensor()),
                                 {stride, padding, dilation, mask.value_or(Tensor())});
      },
      "x"_a, "offset"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "mask"_a = nb::none(), without_gil,
      "`conv2d` whose taps are moved, and interpolated linearly, as in torchvision.\n\n`offset` is `[batch, "
      "offset groups * "
      "taps * 2, height, width]`, with a step down and a step across for each tap. `mask` has one scale for "
      "each.");
}

}  // namespace raddle::python
