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
  if (geometry().channels_last)
    return {problem.lanes, geometry().axes[width_axis].output > 1 ? runs_in_flight(is_gpu) : 1};
  return {is_gpu ? std::min(problem.lanes, most_gpu_columns()) : problem.lanes, shared_channels};
}

void SamplingRoutine::trace_task(const PixelCode& in, const Pixel& first) const {
  const Arguments arguments = read_arguments(in.code);
  const bool channels_last = geometry().channels_last;
  const Value stop = channels_last ? in.outputs[width_axis].divisor() : in.channels;
  const auto across = [&](Pixel& pixel) -> Value& {
    return channels_last ? pixel.position[width_axis] : pixel.channel;
  };
  // Past the end, the strip repeats its last output and drops it.
  const auto moved = [&](Pixel pixel, int distance) {
    if (distance > 0) across(pixel) = minimum(across(pixel) + distance, stop - 1);
    return pixel;
  };
  // A load cannot pass a store, so all of them come first.
  const auto finish = [&](Pixel start, std::span<const Sampler> samplers) {
    std::vector<Value> results(samplers.size());
    for (int i = 0; i < std::ssize(samplers); ++i)
      results[i] = samplers[i]([&](Value offset) { return widen(in.load(moved(start, i), offset)); });
    in.finish(start, results[0]);
    for (int i = 1; i < std::ssize(samplers); ++i)
      in.code.builder().when(across(start) + i < stop, [&] { in.finish(moved(start, i), results[i]); });
  };

  if (channels_last) {
    std::vector<Sampler> samplers(in.grain.strip);
    for (int i = 0; i < in.grain.strip; ++i)
      samplers[i] = plan(in, arguments, first.image, moved(first, i).position);
    return in.for_each_run(first, [&](const Pixel& pixel) { finish(pixel, samplers); });
  }
  in.for_each_run(first, [&](const Pixel& run) {
    const Position position = {run.position[0], run.position[1], in.lane_indices(run.span)};
    const std::vector<Sampler> samplers(runs_in_flight(in.is_gpu), plan(in, arguments, run.image, position));
    in.code.builder().loop(run.channel, minimum(run.channel + in.grain.strip, stop), samplers.size(),
                           [&](Value channel) {
                             finish({run.image, channel, run.position, run.span}, samplers);
                           });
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
