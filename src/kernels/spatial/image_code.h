#pragma once

#include <array>

#include "core/numbers.h"
#include "kernels/divider.h"
#include "kernels/routine.h"
#include "kernels/spatial/geometry.h"

namespace raddle::kernels {

using Position = std::array<Value, spatial_axes>;

/// Conditions that are not set hold.
inline Value both(Value a, Value b) { return a && b ? a & b : a ? a : b; }
inline Value widen(Value value) { return cast(value, accumulator_of(value.dtype())); }
/// Whether `index` is from 0 up to `stop`.
inline Value is_below(Value index, Value stop) {
  const DType bits = unsigned_of_size(size_of(index.dtype()));
  return bitcast(index, bits) < bitcast(stop, bits);
}

/// The images of a routine's first operand inside a kernel. Windows are constants; sizes and strides are
/// arguments.
class ImageCode {
 public:
  ImageCode(FusedCode& code, const SpatialGeometry& given);

  static void write_key(const SpatialGeometry& geometry, KeyWriter& key);
  static void add_arguments(const SpatialGeometry& geometry, Launcher& launcher);
  /// Whether a GPU can load the first `extent` channels, or columns, `lanes` at a time.
  static bool has_channel_runs(const Problem& problem, const SpatialGeometry& geometry, std::int64_t extent,
                               int lanes);
  static bool has_column_runs(const Problem& problem, const SpatialGeometry& geometry, int lanes);

  /// Reads a further divisor of counts up to the result's size.
  Divider next_divider(FusedCode& code) const;
  /// Takes the coordinate along an output axis out of `rest`, as `Divider::split` does.
  Value split(int axis, Value& rest) const;
  /// Where the window of an output starts.
  Value window_start(int axis, Value output) const {
    return output * geometry.axes[axis].stride - geometry.axes[axis].padding;
  }
  Value contains(int axis, Value coordinate) const { return is_below(coordinate, inputs[axis]); }
  /// The same for a place in a window, but not set if no window leaves the input.
  Value window_contains(int axis, Value coordinate) const {
    return geometry.axes[axis].leaves_input() ? contains(axis, coordinate) : Value();
  }

  const SpatialGeometry& geometry;
  Array array;
  Value image_stride;
  Value channel_stride;
  Position inputs;
  Position strides;
  std::array<Divider, spatial_axes> outputs;
};

}  // namespace raddle::kernels
