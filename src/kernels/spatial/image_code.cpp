#include "kernels/spatial/image_code.h"

#include <algorithm>

namespace raddle::kernels {
namespace {

bool divides_quickly(const SpatialGeometry& geometry) {
  return Divider::is_quick_for(geometry.images * geometry.pixels() * geometry.output_channels);
}

Value stride_argument(FusedCode& code, std::int64_t stride) {
  const Value argument = code.next_argument();
  return stride == 0 || stride == 1 ? code.index(stride) : argument;
}

/// `others` has the bits of every count that must be a multiple of the run.
bool is_aligned(const Problem& problem, const SpatialGeometry& geometry, std::int64_t others, int lanes) {
  const int size = size_of(geometry.dtype);
  const std::int64_t bits =
      problem.bindings[0].offset |
      ((others | geometry.image_stride | geometry.strides[0] | geometry.strides[1]) * size);
  return bits % std::min(lanes * size, piece_bytes) == 0;
}

}  // namespace

ImageCode::ImageCode(FusedCode& code, const SpatialGeometry& given)
    : geometry(given),
      array(operand_array(code, 0)),
      image_stride(code.next_argument()),
      channel_stride(stride_argument(code, given.channel_stride)) {
  for (int axis = 0; axis < spatial_axes; ++axis) {
    inputs[axis] = code.next_argument();
    strides[axis] = stride_argument(code, given.strides[axis]);
    outputs[axis] = next_divider(code);
  }
}

void ImageCode::add_arguments(const SpatialGeometry& geometry, Launcher& launcher) {
  launcher.add({geometry.image_stride, geometry.channel_stride});
  for (int axis = 0; axis < spatial_axes; ++axis) {
    launcher.add({geometry.axes[axis].input, geometry.strides[axis]});
    Divider::add_arguments(geometry.axes[axis].output, launcher);
  }
}

void ImageCode::write_key(const SpatialGeometry& geometry, KeyWriter& key) {
  key.fields(geometry.channels_last, stride_class(geometry.channel_stride), divides_quickly(geometry));
  key.reach(geometry.images * geometry.pixels() * geometry.output_channels);
  for (int axis = 0; axis < spatial_axes; ++axis) {
    const WindowAxis& window = geometry.axes[axis];
    key.fields(stride_class(geometry.strides[axis]), window.is_trivial(), window.leaves_input());
    for (const std::int64_t value : {window.taps, window.stride, window.dilation, window.padding})
      key.word(value);
    key.reach(window.reach());
  }
}

bool ImageCode::has_channel_runs(const Problem& problem, const SpatialGeometry& geometry, std::int64_t extent,
                                 int lanes) {
  return geometry.channel_stride == 1 && extent % lanes == 0 &&
         is_aligned(problem, geometry, geometry.strides[width_axis], lanes);
}

bool ImageCode::has_column_runs(const Problem& problem, const SpatialGeometry& geometry, int lanes) {
  return geometry.strides[width_axis] == 1 && geometry.axes[width_axis].input % lanes == 0 &&
         is_aligned(problem, geometry, geometry.channel_stride, lanes);
}

Divider ImageCode::next_divider(FusedCode& code) const { return {code, divides_quickly(geometry)}; }

Value ImageCode::split(int axis, Value& rest) const {
  return geometry.axes[axis].is_trivial() ? rest.builder().constant(0, rest.dtype())
                                          : outputs[axis].split(rest);
}

}  // namespace raddle::kernels
