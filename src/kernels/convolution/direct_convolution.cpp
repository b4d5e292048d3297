#include "kernels/convolution/convolution.h"
#include "kernels/spatial/window_routine.h"

namespace raddle::kernels {
namespace {

class DirectConvolution final : public WindowRoutine {
 public:
  DirectConvolution(const SpatialGeometry& geometry, std::int64_t groups)
      : WindowRoutine("direct_convolution", geometry,
                      {geometry.channels / groups, geometry.output_channels / groups}) {}

  Scalar identity() const override { return 0; }

  Value weight(const PixelCode& in, const Pixel& pixel, Value tap) const override {
    const Array weights = operand_array(in.code, 1);
    if (!geometry().channels_last)
      return widen(weights.load(pixel.channel * (geometry().taps() * grouping().group_inputs) + tap));
    if (in.is_gpu && !is_piece_aligned(in.code.problem(), 1))
      return widen(weights.load(tap * in.channels + in.lane_indices(pixel.span)));
    return widen(weights.load(tap * in.channels + pixel.channel, pixel.span.lanes, pixel.span.count));
  }

  Value fold(Value total, Value element, Value weight) const override {
    return is_floating(total.dtype()) ? fma(element, weight, total) : element * weight + total;
  }
};

}  // namespace

std::shared_ptr<const Routine> direct_convolution(const SpatialGeometry& geometry, std::int64_t groups) {
  return std::make_shared<DirectConvolution>(geometry, groups);
}

}  // namespace raddle::kernels
