#include <algorithm>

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

  std::optional<PixelGrain> large_grain(const Problem& problem,
                                        const runtime::Capabilities& /*capabilities*/) const override {
    // A band moves on by one input at a time, even where its places are rounded.
    const std::int64_t height = geometry().axes[1].output;
    if (resizing_.steps[1] > 0.75 || height < 8 || height > 1 << 20) return std::nullopt;
    if (geometry().channels_last) return PixelGrain{.lanes = problem.lanes, .rows = 8};
    return PixelGrain{.lanes = std::min(problem.lanes, has_few_taps() ? 8 : 4), .rows = 16};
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

  /// Where an output lies among the inputs.
  Value place_of(Value position, Value step) const {
    const Value output = cast(position, place_dtype());
    if (is_nearest()) return (resizing_.mode == Interpolation::nearest ? output : output + 0.5) * step;
    const Value place = resizing_.aligns_corners ? output * step : (output + 0.5) * step - 0.5;
    return resizing_.mode == Interpolation::cubic ? place : maximum(place, 0);
  }

  std::vector<Tap> taps_at(const PixelCode& in, int axis, Value place) const {
    const auto locate = [&](Value whole) {
      return Tap{minimum(maximum(cast(whole, in.inputs[axis].dtype()), 0), in.inputs[axis] - 1) *
                 in.strides[axis]};
    };
    if (is_nearest()) return {locate(place)};
    return taps_around(place, resizing_.mode == Interpolation::cubic, locate);
  }

  /// A band blends along the height by itself.
  Sampler plan(const PixelCode& in, const Arguments& steps, Value /*image*/,
               const Position& position) const override {
    std::vector<std::vector<Tap>> axes;
    for (int axis = 0; axis < spatial_axes; ++axis) {
      if (axis != width_axis && geometry().axes[axis].is_trivial()) continue;
      if (axis == 1 && in.grain.rows > 1) continue;
      axes.push_back(taps_at(in, axis, place_of(position[axis], steps[axis])));
    }
    return blend(std::move(axes));
  }

  void trace_task(const PixelCode& in, const Pixel& first) const override {
    if (in.grain.rows == 1) return SamplingRoutine::trace_task(in, first);
    const Arguments steps = read_arguments(in.code);
    in.for_each_run(first, [&](const Pixel& run) { walk_band(in, steps, run); });
  }

  /// Holds the input's rows under the taps, blended along the other axes, for all the outputs between them.
  void walk_band(const PixelCode& in, const Arguments& steps, Pixel pixel) const {
    Builder& builder = in.code.builder();
    Position position = pixel.position;
    if (!geometry().channels_last) position[width_axis] = in.lane_indices(pixel.span);
    const Sampler across = plan(in, steps, pixel.image, position);
    const auto blend_row = [&](const Tap& tap) {
      return across([&](Value offset) { return widen(in.load(pixel, tap.offset + offset)); });
    };
    const Value top = position[1];
    const Value first_place = place_of(top, steps[1]);
    const Variable held_place(floor(first_place));
    std::vector<Variable> held;
    for (const Tap& tap : taps_at(in, 1, first_place)) held.emplace_back(blend_row(tap));

    builder.loop(top, minimum(top + in.grain.rows, in.outputs[1].divisor()), 1, [&](Value row) {
      const Value place = place_of(row, steps[1]);
      const std::vector<Tap> taps = taps_at(in, 1, place);
      builder.when(floor(place) != held_place.get(), [&] {
        for (std::size_t i = 1; i < held.size(); ++i) held[i - 1].set(held[i].get());
        held.back().set(blend_row(taps.back()));
        held_place.set(floor(place));
      });
      Value sum = is_nearest() ? held[0].get() : held[0].get() * taps[0].weight;
      for (std::size_t i = 1; i < held.size(); ++i) sum = fma(held[i].get(), taps[i].weight, sum);
      pixel.position[1] = row;
      in.finish(pixel, sum);
    });
  }

  Resizing resizing_;
};

}  // namespace

std::shared_ptr<const Routine> resize(const SpatialGeometry& geometry, const Resizing& resizing) {
  return std::make_shared<Resize>(geometry, resizing);
}

}  // namespace raddle::kernels
