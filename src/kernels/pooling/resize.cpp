#include "kernels/pooling/pooling.h"
#include "kernels/pooling/sampling_routine.h"

namespace raddle::kernels {
namespace {

using nn::Interpolation;

class Resize final : public SamplingRoutine {
 public:
  Resize(const SpatialGeometry& geometry, const Resizing& resizing)
      : SamplingRoutine("resize", geometry), resizing_(resizing) {}

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override {
    SamplingRoutine::write_key(problem, capabilities, key);
    key.fields(resizing_.mode, resizing_.aligns_corners);
  }

 private:
  bool is_nearest() const {
    return resizing_.mode == Interpolation::nearest || resizing_.mode == Interpolation::nearest_exact;
  }
  DType place_dtype() const { return !is_nearest() && geometry().dtype == float64 ? float64 : float32; }

  int most_gpu_columns() const override { return is_nearest() ? 8 : 4; }
  bool has_few_taps() const override {
    return is_nearest() || (resizing_.mode == Interpolation::linear && geometry().axes[0].is_trivial());
  }

  void add_arguments(Launcher& launcher) const override {
    for (const double step : resizing_.steps)
      launcher.add({static_cast<std::int64_t>(to_bits(step, place_dtype()))});
  }

  Arguments read_arguments(FusedCode& code) const override {
    Arguments steps(spatial_axes);
    for (Value& step : steps) step = code.next_argument(place_dtype());
    return steps;
  }

  Sampler plan(const PixelCode& in, const Arguments& steps, Value /*image*/,
               const Position& position) const override {
    std::vector<std::vector<Tap>> axes;
    for (int axis = 0; axis < spatial_axes; ++axis) {
      const Value step = steps[axis];
      if (axis != width_axis && geometry().axes[axis].is_trivial()) continue;
      const auto locate = [&](Value whole) {
        return Tap{minimum(maximum(cast(whole, position[axis].dtype()), 0), in.inputs[axis] - 1) *
                   in.strides[axis]};
      };
      const Value output = cast(position[axis], place_dtype());
      if (is_nearest()) {
        axes.push_back({locate((resizing_.mode == Interpolation::nearest ? output : output + 0.5) * step)});
        continue;
      }
      const Value place = resizing_.aligns_corners ? output * step : (output + 0.5) * step - 0.5;
      const bool is_cubic = resizing_.mode == Interpolation::cubic;
      axes.push_back(taps_around(is_cubic ? place : maximum(place, 0), is_cubic, locate));
    }
    return blend(std::move(axes));
  }

  Resizing resizing_;
};

}  // namespace

std::shared_ptr<const Routine> resize(const SpatialGeometry& geometry, const Resizing& resizing) {
  return std::make_shared<Resize>(geometry, resizing);
}

}  // namespace raddle::kernels
