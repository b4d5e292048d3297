#include "kernels/spatial/pixel_routine.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/format.h"

namespace raddle::kernels {
namespace {

constexpr int gpu_threads = 128;

/// What a task covers along the last axis.
int segment_of(PixelGrain grain, bool is_gpu) { return std::max(grain.lanes, is_gpu ? grain.patch : 1024); }
int band_of(PixelGrain grain) { return std::max(grain.rows, grain.patch); }
int gpu_threads_of(PixelGrain grain) {
  return grain.patch > 0 ? grain.patch * grain.patch / grain.lanes : gpu_threads;
}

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

class PixelVariant final : public Variant {
 public:
  explicit PixelVariant(PixelGrain grain) : grain_(grain) {}

  std::string name() const override {
    return text("lanes {} strip {} rows {} patch {}{}", grain_.lanes, grain_.strip, grain_.rows, grain_.patch,
                grain_.skips_loads ? " skipping" : "");
  }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ = &compile(
        backend, routine_of<PixelRoutine>(problem).trace(problem, grain_, backend.capabilities().is_gpu()));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    const std::int64_t groups = routine_of<PixelRoutine>(problem).prepare_launch(grain_, launcher);
    launcher.launch(*kernel_, groups);
  }

 private:
  PixelGrain grain_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

PixelCode::PixelCode(FusedCode& fused, const SpatialGeometry& given, PixelGrain chosen, bool on_gpu)
    : ImageCode(fused, given),
      code(fused),
      grain(chosen),
      is_gpu(on_gpu),
      channels(fused.next_argument()),
      segments_(next_divider(fused)),
      strips_(next_divider(fused)),
      bands_(next_divider(fused)) {}

Pixel PixelCode::locate(Value task) const {
  Pixel pixel;
  Value& along = geometry.channels_last ? pixel.channel : pixel.position[width_axis];
  along = segments_.split(task) * segment_of(grain, is_gpu);
  if (geometry.channels_last) pixel.position[width_axis] = strips_.split(task) * grain.strip;
  pixel.position[1] = geometry.axes[1].is_trivial() ? code.index(0) : bands_.split(task) * band_of(grain);
  pixel.position[0] = split(0, task);
  if (grain.patch > 0) {
    const Value offset = cast(code.builder().thread_id(), task.dtype()) * grain.lanes;
    along = along + offset % grain.patch;
    pixel.position[1] = pixel.position[1] + offset / grain.patch;
  }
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
    : Routine({.name = name,
               .epilogue_space = epilogue_space_of(geometry),
               .work = geometry.images * geometry.pixels() * geometry.output_channels,
               .own_bindings = 0}),
      geometry_(geometry) {}

void PixelRoutine::write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                             KeyWriter& key) const {
  ImageCode::write_key(geometry_, key);
  // A GPU's is the problem's own, which is not settled yet.
  if (!capabilities.is_gpu()) key.fields(index_dtype_of(problem, geometry_, false));
  for (const PixelGrain& grain : grains(problem, capabilities)) {
    key.fields(grain.lanes, grain.strip, grain.rows, grain.patch);
    key.fields(last_extent_of(geometry_) % grain.lanes != 0,
               ImageCode::has_channel_runs(problem, geometry_, geometry_.channels, grain.lanes),
               ImageCode::has_column_runs(problem, geometry_, grain.lanes), grain.skips_loads);
  }
}

Variants PixelRoutine::variants(const Problem& problem, const runtime::Capabilities& capabilities) const {
  Variants variants;
  for (const PixelGrain& grain : grains(problem, capabilities))
    variants.push_back(std::make_unique<PixelVariant>(grain));
  return variants;
}

bool PixelRoutine::fills(const runtime::Capabilities& capabilities) const {
  constexpr std::int64_t outputs_per_unit = 16 << 10;
  return capabilities.is_gpu() && traits().work >= outputs_per_unit * capabilities.compute_units;
}

ir::Kernel PixelRoutine::trace(const Problem& given, PixelGrain grain, bool is_gpu) const {
  Problem problem = given;
  problem.index_dtype = index_dtype_of(given, geometry_, is_gpu);
  Builder builder(std::string(traits().name), is_gpu ? gpu_threads_of(grain) : 1);
  FusedCode code(builder, problem);
  const PixelCode in(code, geometry_, grain, is_gpu);
  builder.kernel().resident_groups = grain.resident_groups;
  const std::array<Value, 2> counts = code.next_arguments<2>();
  const Value first = builder.group_id(problem.index_dtype) * counts[1];
  const auto run_task = [&](Value task) { trace_task(in, in.locate(task)); };
  if (grain.patch > 0) {
    run_task(builder.group_id(problem.index_dtype));
  } else if (is_gpu) {
    const Value task = first + cast(builder.thread_id(), problem.index_dtype);
    builder.when(task < counts[0], [&] { run_task(task); });
  } else {
    builder.loop(first, minimum(first + counts[1], counts[0]), 1, run_task);
  }
  return builder.take();
}

std::int64_t PixelRoutine::prepare_launch(PixelGrain grain, Launcher& launcher) const {
  constexpr std::int64_t cpu_group_outputs = 8 << 10;
  const bool is_gpu = launcher.backend().capabilities().is_gpu();
  const std::int64_t width = geometry_.axes[width_axis].output;
  const std::int64_t segment = std::min<std::int64_t>(segment_of(grain, is_gpu), last_extent_of(geometry_));
  const std::int64_t segments = ceil_div(last_extent_of(geometry_), segment);
  const std::int64_t strips =
      ceil_div(geometry_.channels_last ? width : geometry_.output_channels, grain.strip);
  const std::int64_t bands = ceil_div(geometry_.axes[1].output, band_of(grain));
  const std::int64_t tasks = geometry_.images * geometry_.axes[0].output * bands * strips * segments;
  const std::int64_t per_group = grain.patch > 0 ? 1
                                 : is_gpu        ? gpu_threads
                                          : ceil_div(cpu_group_outputs, segment * grain.strip * grain.rows);
  ImageCode::add_arguments(geometry_, launcher);
  launcher.add({geometry_.output_channels});
  Divider::add_arguments(segments, launcher);
  Divider::add_arguments(strips, launcher);
  Divider::add_arguments(bands, launcher);
  launcher.add({tasks, per_group});
  add_arguments(launcher);
  return ceil_div(tasks, per_group);
}

}  // namespace raddle::kernels
