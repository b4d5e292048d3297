#include "kernels/pooling/sampling_routine.h"

#include <algorithm>
#include <span>
#include <utility>

namespace raddle::kernels {
namespace {

/// Keys' kernel with a = -0.75, for a `distance` up to 1, or from 1 to 2.
Value cubic_weight(Value distance, bool is_near) {
  constexpr double a = -0.75;
  if (is_near) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

Value blend_from(std::span<const std::vector<Tap>> axes, Value offset, SamplingRoutine::Load load) {
  if (axes.empty()) return load(offset);
  Value sum;
  for (const Tap& tap : axes[0]) {
    const Value values = blend_from(axes.subspan(1), offset ? offset + tap.offset : tap.offset, load);
    const Value term = !tap.weight ? values : sum ? fma(values, tap.weight, sum) : values * tap.weight;
    sum = tap.real ? select(tap.real, term, sum ? ir::Term(sum) : ir::Term(0)) : term;
  }
  return sum;
}

}  // namespace

PixelGrain SamplingRoutine::grain(const Problem& problem, bool is_gpu) const {
  constexpr int shared_channels = 8;
  constexpr int pixels_in_flight = 4;
  if (!geometry().channels_last)
    return {is_gpu ? std::min(problem.lanes, most_gpu_columns()) : problem.lanes, shared_channels};
  return {problem.lanes,
          is_gpu && has_few_taps() && geometry().axes[width_axis].output > 1 ? pixels_in_flight : 1};
}

void SamplingRoutine::trace_task(const PixelCode& in, const Pixel& first) const {
  Builder& builder = in.code.builder();
  const Arguments arguments = read_arguments(in.code);
  const auto sample = [&](const Sampler& sampler, const Pixel& pixel) {
    return sampler([&](Value offset) { return widen(in.load(pixel, offset)); });
  };
  if (!geometry().channels_last) {
    return in.for_each_run(first, [&](const Pixel& run) {
      const Sampler sampler =
          plan(in, arguments, run.image, {run.position[0], run.position[1], in.lane_indices(run.span)});
      builder.loop(run.channel, minimum(run.channel + in.grain.strip, in.channels), 1, [&](Value channel) {
        const Pixel pixel = {run.image, channel, run.position, run.span};
        in.finish(pixel, sample(sampler, pixel));
      });
    });
  }

  // Past the end of a row, the strip repeats its last pixel and drops it.
  const Value width = in.outputs[width_axis].divisor();
  const auto moved = [&](Pixel pixel, int distance) {
    pixel.position[width_axis] = minimum(pixel.position[width_axis] + distance, width - 1);
    return pixel;
  };
  const int strip = in.grain.strip;
  std::vector<Sampler> samplers(strip);
  for (int i = 0; i < strip; ++i) samplers[i] = plan(in, arguments, first.image, moved(first, i).position);
  in.for_each_run(first, [&](const Pixel& run) {
    // A load cannot pass a store, so all of them come first.
    std::vector<Value> results(strip);
    for (int i = 0; i < strip; ++i) results[i] = sample(samplers[i], moved(run, i));
    in.finish(run, results[0]);
    for (int i = 1; i < strip; ++i)
      builder.when(run.position[width_axis] + i < width, [&] { in.finish(moved(run, i), results[i]); });
  });
}

std::vector<Tap> taps_around(Value place, bool is_cubic, FunctionRef<Tap(Value)> locate) {
  const Value below = floor(place);
  const Value fraction = place - below;
  std::vector<Tap> taps;
  for (int step = is_cubic ? -1 : 0; step <= (is_cubic ? 2 : 1); ++step) {
    Tap& tap = taps.emplace_back(locate(below + step));
    const Value distance = step > 0 ? step - fraction : fraction - step;
    tap.weight = is_cubic    ? cubic_weight(distance, step == 0 || step == 1)
                 : step == 0 ? 1 - fraction
                             : fraction;
  }
  return taps;
}

SamplingRoutine::Sampler blend(std::vector<std::vector<Tap>> axes) {
  return [axes = std::move(axes)](SamplingRoutine::Load load) { return blend_from(axes, {}, load); };
}

}  // namespace raddle::kernels
