#include <span>

#include "kernels/pooling/pooling.h"
#include "kernels/pooling/sampling_routine.h"

namespace raddle::kernels {
namespace {

class AdaptivePool final : public SamplingRoutine {
 public:
  AdaptivePool(const SpatialGeometry& geometry, bool averages)
      : SamplingRoutine("adaptive_pool", geometry), averages_(averages) {}

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override {
    SamplingRoutine::write_key(problem, capabilities, key);
    key.fields(averages_);
    for (const WindowAxis& axis : geometry().axes) key.reach((axis.input + 1) * axis.output);
  }

 private:
  struct Range {
    Value first;
    Value length;
    Value stride;
  };

  Sampler plan(const PixelCode& in, const Arguments& /*arguments*/, Value /*image*/,
               const Position& position) const override {
    std::vector<Range> ranges;
    Value count = in.code.index(1);
    for (int axis = 0; axis < spatial_axes; ++axis) {
      if (axis != width_axis && geometry().axes[axis].is_trivial()) continue;
      const Value outputs = in.outputs[axis].divisor();
      const Value first = position[axis] * in.inputs[axis] / outputs;
      const Value length = ((position[axis] + 1) * in.inputs[axis] + outputs - 1) / outputs - first;
      ranges.push_back({first, length, in.strides[axis]});
      count = count * length;
    }
    const DType wide = accumulator_of(geometry().dtype);
    return [this, &in, ranges, divisor = cast(count, wide), wide](Load load) {
      const Variable total(
          splat(in.code.builder().constant(averages_ ? Scalar(0) : lowest_of(wide), wide), in.grain.lanes));
      fold(total, ranges, in.code.index(0), load);
      return averages_ ? total.get() / divisor : total.get();
    };
  }

  void fold(const Variable& total, std::span<const Range> ranges, Value offset, Load load) const {
    const Range& range = ranges[0];
    // Lanes whose windows are shorter repeat their last element.
    offset.builder().loop(0, reduce_lanes(Op::maximum, range.length), 1, [&](Value step) {
      const Value place = offset + (range.first + minimum(step, range.length - 1)) * range.stride;
      if (ranges.size() > 1) return fold(total, ranges.subspan(1), place, load);
      const Value values = load(place);
      total.set(averages_ ? total.get() + select(step < range.length, values, 0)
                          : maximum(total.get(), values));
    });
  }

  bool averages_;
};

}  // namespace

std::shared_ptr<const Routine> adaptive_pool(const SpatialGeometry& geometry, bool averages) {
  return std::make_shared<AdaptivePool>(geometry, averages);
}

}  // namespace raddle::kernels
