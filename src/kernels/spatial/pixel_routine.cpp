#include "kernels/spatial/pixel_routine.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace raddle::kernels {
namespace {

constexpr int gpu_threads = 128;

/// What a task covers along the last axis.
int segment_of(PixelGrain grain, bool is_gpu) { return is_gpu ? grain.lanes : std::max(grain.lanes, 1024); }

std::int64_t last_extent_of(const SpatialGeometry& geometry) {
  return geometry.channels_last ? geometry.output_channels : geometry.axes[width_axis].output;
}

Shape epilogue_space_of(const SpatialGeometry& geometry) {
  const std::int64_t width = geometry.axes[width_axis].output;
  const std::int64_t rows = geometry.pixels() / width;
  if (geometry.channels_last) return {geometry.images * rows, width, geometry.output_channels};
  return {geometry.images * geometry.output_channels, rows, width};
}

/// A CPU counts in 64 bits, which would double the work on vectors of coordinates, and each gather.
DType index_dtype_of(const Problem& problem, const SpatialGeometry& geometry, bool is_gpu) {
  constexpr std::int64_t most = 1 << 30;
  if (is_gpu || geometry.channels_last) return problem.index_dtype;
  bool fits = true;
  for (const runtime::Binding& binding : problem.bindings) fits &= binding.size < most;
  for (const Access& access : problem.accesses) fits &= access.binding >= 0;
  for (const WindowAxis& axis : geometry.axes) fits &= axis.reach() < most && axis.input < most / axis.output;
  return fits ? int32 : int64;
}

}  // namespace

PixelCode::PixelCode(FusedCode& fused, const SpatialGeometry& given, PixelGrain chosen, bool on_gpu)
    : ImageCode(fused, given),
      code(fused),
      grain(chosen),
      is_gpu(on_gpu),
      channels(fused.next_argument()),
      segments_(next_divider(fused)),
      strips_(next_divider(fused)) {}

Pixel PixelCode::locate(Value task) const {
  Pixel pixel;
  Value& along = geometry.channels_last ? pixel.channel : pixel.position[width_axis];
  along = segments_.split(task) * segment_of(grain, is_gpu);
  if (geometry.channels_last) pixel.position[width_axis] = strips_.split(task) * grain.strip;
  for (const int axis : {1, 0}) pixel.position[axis] = split(axis, task);
  if (!geometry.channels_last) pixel.channel = strips_.split(task) * grain.strip;
  pixel.image = task;
  return pixel;
}

void PixelCode::for_each_run(const Pixel& first, FunctionRef<void(const Pixel&)> body) const {
  const auto visit = [&](Value index) {
    Pixel pixel = first;
    (geometry.channels_last ? pixel.channel : pixel.position[width_axis]) = index;
    pixel.span = {.index = index, .lanes = grain.lanes};
    if (last_extent_of(geometry) % grain.lanes != 0)
      pixel.span.count = minimum(last_extent() - index, grain.lanes);
    body(pixel);
  };
  const Value start = geometry.channels_last ? first.channel : first.position[width_axis];
  if (is_gpu) return visit(start);
  code.builder().loop(start, minimum(start + segment_of(grain, is_gpu), last_extent()), grain.lanes, visit);
}

Value PixelCode::lane_indices(const Span& span) const {
  if (span.lanes == 1) return span.index;
  const Value indices = span.index + code.builder().iota(span.index.dtype(), span.lanes);
  return span.count ? minimum(indices, last_extent() - 1) : indices;
}

Value PixelCode::load(const Pixel& pixel, Value offset) const {
  if (!geometry.channels_last) return array.load(origin(pixel.image, pixel.channel) + offset);
  const bool is_consecutive = is_gpu
                                  ? has_channel_runs(code.problem(), geometry, geometry.channels, grain.lanes)
                                  : geometry.channel_stride == 1;
  if (is_consecutive)
    return array.load(origin(pixel.image, pixel.channel) + offset, grain.lanes, pixel.span.count);
  return array.load(origin(pixel.image, lane_indices(pixel.span)) + offset);
}

void PixelCode::finish(const Pixel& pixel, Value values) const {
  const std::array<Axis, 3>& axes = code.problem().axes;
  const Value row = pixel.position[0] * outputs[1].divisor() + pixel.position[1];
  const Value batch = geometry.channels_last ? pixel.image * outputs[0].divisor() * outputs[1].divisor() + row
                                             : pixel.image * channels + pixel.channel;
  const Point point = code.along(code.along(code.origin(), axes[0], batch), axes[1],
                                 geometry.channels_last ? pixel.position[width_axis] : row);
  code.finish_anchor(point, pixel.span, splat(values, grain.lanes));
}

PixelRoutine::PixelRoutine(std::string_view name, const SpatialGeometry& geometry)
    : SingleKernelRoutine({.name = name, .epilogue_space = epilogue_space_of(geometry), .own_bindings = 0}),
      geometry_(geometry) {}

void PixelRoutine::write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                             KeyWriter& key) const {
  const PixelGrain chosen = grain(problem, capabilities.is_gpu());
  ImageCode::write_key(geometry_, key);
  key.fields(chosen.lanes, chosen.strip, last_extent_of(geometry_) % chosen.lanes != 0,
             index_dtype_of(problem, geometry_, capabilities.is_gpu()));
  key.fields(ImageCode::has_channel_runs(problem, geometry_, geometry_.channels, chosen.lanes),
             ImageCode::has_column_runs(problem, geometry_, chosen.lanes));
}

ir::Kernel PixelRoutine::trace(const Problem& given, const runtime::Capabilities& capabilities) const {
  const bool is_gpu = capabilities.is_gpu();
  Problem problem = given;
  problem.index_dtype = index_dtype_of(given, geometry_, is_gpu);
  Builder builder(std::string(traits().name), is_gpu ? gpu_threads : 1);
  FusedCode code(builder, problem);
  const PixelCode in(code, geometry_, grain(problem, is_gpu), is_gpu);
  const std::array<Value, 2> counts = code.next_arguments<2>();
  const Value first = builder.group_id(problem.index_dtype) * counts[1];
  const auto run_task = [&](Value task) { trace_task(in, in.locate(task)); };
  if (is_gpu) {
    const Value task = first + cast(builder.thread_id(), problem.index_dtype);
    builder.when(task < counts[0], [&] { run_task(task); });
  } else {
    builder.loop(first, minimum(first + counts[1], counts[0]), 1, run_task);
  }
  return builder.take();
}

std::int64_t PixelRoutine::prepare_launch(const Problem& problem, Launcher& launcher) const {
  constexpr std::int64_t cpu_group_outputs = 8 << 10;
  const bool is_gpu = launcher.backend().capabilities().is_gpu();
  const PixelGrain chosen = grain(problem, is_gpu);
  const std::int64_t width = geometry_.axes[width_axis].output;
  const std::int64_t segment = std::min<std::int64_t>(segment_of(chosen, is_gpu), last_extent_of(geometry_));
  const std::int64_t segments = ceil_div(last_extent_of(geometry_), segment);
  const std::int64_t strips =
      ceil_div(geometry_.channels_last ? width : geometry_.output_channels, chosen.strip);
  const std::int64_t tasks = geometry_.images * (geometry_.pixels() / width) * strips * segments;
  const std::int64_t per_group = is_gpu ? gpu_threads : ceil_div(cpu_group_outputs, segment * chosen.strip);
  ImageCode::add_arguments(geometry_, launcher);
  launcher.add({geometry_.output_channels});
  Divider::add_arguments(segments, launcher);
  Divider::add_arguments(strips, launcher);
  launcher.add({tasks, per_group});
  add_arguments(launcher);
  return ceil_div(tasks, per_group);
}

}  // namespace raddle::kernels
