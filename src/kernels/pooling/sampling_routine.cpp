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

/// `distance` further along its strip, but before `stop`.
Pixel moved(const PixelCode& in, Pixel pixel, int distance, Value stop) {
  Value& place = in.geometry.channels_last ? pixel.position[width_axis] : pixel.channel;
  if (distance > 0) place = minimum(place + distance, stop - 1);
  return pixel;
}

}  // namespace

PixelGrains SamplingRoutine::grains(const Problem& problem, const runtime::Capabilities& capabilities) const {
  constexpr int shared_channels = 8;
  constexpr int pixels_in_flight = 4;
  const bool is_gpu = capabilities.is_gpu();
  PixelGrains grains;
  if (const std::optional<PixelGrain> large =
          fills(capabilities) ? large_grain(problem, capabilities) : std::nullopt)
    grains.add(*large);
  if (geometry().channels_last) {
    grains.add({problem.lanes,
                is_gpu && has_few_taps() && geometry().axes[width_axis].output > 1 ? pixels_in_flight : 1});
  } else {
    grains.add({is_gpu ? std::min(problem.lanes, most_gpu_columns()) : problem.lanes, shared_channels});
  }
  return grains;
}

void SamplingRoutine::trace_task(const PixelCode& in, const Pixel& first) const {
  Builder& builder = in.code.builder();
  const Arguments arguments = read_arguments(in.code);
  // Finishes `count` runs from `run` on along the strip. Past `stop`, they repeat the last and drop it.
  const auto finish_batch = [&](const Pixel& run, int count, Value stop,
                                FunctionRef<const Sampler&(int)> sampler_of) {
    // A load cannot pass a store, so all of them come first.
    std::vector<Value> results(count);
    for (int i = 0; i < count; ++i) {
      const Pixel pixel = moved(in, run, i, stop);
      results[i] = sampler_of(i)([&](Value offset) { return widen(in.load(pixel, offset)); });
    }
    in.finish(run, results[0]);
    const Value start = geometry().channels_last ? run.position[width_axis] : run.channel;
    for (int i = 1; i < count; ++i)
      builder.when(start + i < stop, [&] { in.finish(moved(in, run, i, stop), results[i]); });
  };
  if (!geometry().channels_last) {
    return in.for_each_run(first, [&](const Pixel& run) {
      const Sampler sampler =
          plan(in, arguments, run.image, {run.position[0], run.position[1], in.lane_indices(run.span)});
      builder.loop(run.channel, minimum(run.channel + in.grain.strip, in.channels), in.grain.batch,
                   [&](Value channel) {
                     finish_batch({run.image, channel, run.position, run.span}, in.grain.batch, in.channels,
                                  [&](int) -> const Sampler& { return sampler; });
                   });
    });
  }

  const Value width = in.outputs[width_axis].divisor();
  std::vector<Sampler> samplers(in.grain.strip);
  for (int i = 0; i < in.grain.strip; ++i)
    samplers[i] = plan(in, arguments, first.image, moved(in, first, i, width).position);
  in.for_each_run(first, [&](const Pixel& run) {
    finish_batch(run, in.grain.strip, width, [&](int i) -> const Sampler& { return samplers[i]; });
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
