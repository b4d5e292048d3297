#include "ops/convolution.h"
#include "raddle/creation.h"

namespace raddle::nn {
namespace {

/// Checks the offsets and the mask against the result's shape, and gives the number of their groups.
std::int64_t count_offset_groups(const Tensor& x, const Tensor& offset, const Tensor& mask, Shape shape,
                                 std::int64_t taps) {
  const std::int64_t groups = offset.ndim() == 4 ? offset.shape(1) / (2 * taps) : 0;
  shape[1] = 2 * groups * taps;
  if (groups == 0 || offset.shape() != shape || x.shape(1) % groups != 0) {
    fail<ValueError>(
        "deform_conv2d: the offsets must have the shape [{}, {} * a divisor of {}, {}, {}], not {}.",
        shape[0], 2 * taps, x.shape(1), shape[2], shape[3], offset.shape());
  }
  shape[1] = groups * taps;
  if (mask.defined() && mask.shape() != shape)
    fail<ValueError>("deform_conv2d: the mask must have the shape {}, not {}.", shape, mask.shape());
  return groups;
}

}  // namespace

Tensor deform_conv2d(const Tensor& x, const Tensor& offset, const Tensor& weight, const Tensor& bias,
                     const DeformableConvolutionOptions& options) {
  const ops::OperationScope scope("deform_conv2d");
  ops::convolution_dtype({x, offset, options.mask});
  const DType dtype = ops::convolution_dtype({x, weight, bias});
  if (!is_floating(dtype))
    fail<TypeError>("deform_conv2d: is not defined for {}. Cast to float32 with astype.", dtype);
  if (x.ndim() != 4 || weight.ndim() != 4 || weight.shape(1) == 0 || x.shape(1) % weight.shape(1) != 0) {
    fail<ValueError>(
        "deform_conv2d: needs an input [batch, channels, height, width] and a weight [outputs, channels / "
        "groups, height, width], not {} and {}.",
        x.shape(), weight.shape());
  }
  const std::int64_t groups = x.shape(1) / weight.shape(1);
  const ops::Windows windows = ops::convolution_windows(
      x.shape(), weight.shape(),
      {.stride = options.stride, .padding = options.padding, .dilation = options.dilation, .groups = groups});
  ops::require_bias(bias, weight.shape(0));
  const Shape shape = ops::output_shape(x.shape(), weight.shape(0), windows);
  const std::int64_t offset_groups =
      count_offset_groups(x, offset, options.mask, shape, weight.shape(2) * weight.shape(3));
  const bool channels_last = ops::stays_channels_last(x, weight);
  if (element_count(shape) == 0 || x.size() == 0)
    return ops::with_bias(zeros(shape, dtype, x.device()), bias, channels_last);

  const DType wide = accumulator_of(dtype);
  const DType narrow = is_float8(dtype) ? ops::float8_holder : dtype;
  const DType product = runtime::Backend::of(x.device()).capabilities().is_gpu() ? narrow : wide;
  std::vector<Tensor> operands = {ops::converted(x, product), ops::converted(weight, product),
                                  contiguous(ops::converted(offset, wide))};
  if (options.mask.defined()) operands.push_back(contiguous(ops::converted(options.mask, wide)));
  const Tensor y = ops::multiply_patches(std::move(operands), windows, groups, channels_last, offset_groups);
  return ops::in_layout(ops::converted(ops::with_bias(y, bias, channels_last), dtype), channels_last);
}

}  // namespace raddle::nn
