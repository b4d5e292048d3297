#include "kernels/pooling/staged_patch.h"

#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

constexpr int patch_side = 32;
constexpr int lanes = 2;
constexpr int threads = patch_side * patch_side / lanes;
constexpr int subgroup_size = 32;
/// Enough for a patch at any angle.
constexpr int box_rows = 48;
constexpr int box_columns = 64;
constexpr int run = 8;  ///< The columns that a thread copies.
constexpr int stages = 3;
constexpr int zero_place = box_columns;  ///< In the padding of a plane's first row.

using AxisTaps = std::vector<std::vector<Tap>>;

/// A subgroup takes two rows of outputs, whose inputs then lie in different banks.
int pitch_of(DType dtype) { return box_columns + (size_of(dtype) == 2 ? 32 : 8); }

std::int64_t shared_bytes_of(DType dtype, int batch) {
  constexpr std::int64_t for_reductions = 1024;
  return std::int64_t{stages} * batch * box_rows * pitch_of(dtype) * size_of(dtype) + for_reductions;
}

/// The least and the greatest coordinates of a workgroup's real taps, down and across. It is never empty.
struct Box {
  std::array<Value, 2> first;
  std::array<Value, 2> last;
};

Box box_around(const PixelCode& in, const AxisTaps& axes) {
  Builder& builder = in.code.builder();
  // One reduction finds all four, the least ones negated.
  Value extremes = splat(in.code.index(0), 4);
  for (const int axis : {0, 1}) {
    const Value size = in.inputs[1 + axis];
    Value least = size;
    Value greatest = in.code.index(0);
    for (const Tap& tap : axes[axis]) {
      least = minimum(least, select(tap.real, tap.offset, size));
      greatest = maximum(greatest, tap.offset);
    }
    extremes = select(builder.iota(int32, 4) == axis, -reduce_lanes(Op::minimum, least), extremes);
    extremes = select(builder.iota(int32, 4) == 2 + axis, reduce_lanes(Op::maximum, greatest), extremes);
  }
  extremes =
      lang::Team(builder, subgroup_size, {.size = threads}, extremes.dtype()).reduce(Op::maximum, extremes);
  Box box;
  for (const int axis : {0, 1}) {
    box.last[axis] = extract(extremes, 2 + axis);
    box.first[axis] = minimum(-extract(extremes, axis), box.last[axis]);
  }
  box.first[1] = box.first[1] & -run;
  return box;
}

/// Each combination of the axes' taps, as a place in the box. Those that are not real read its zero, which
/// spares every channel the choice.
std::vector<Tap> taps_in(const Box& box, const AxisTaps& axes, int pitch) {
  std::vector<Tap> taps;
  for (const Tap& down : axes[0]) {
    for (const Tap& across : axes[1]) {
      const Value real = down.real & across.real;
      const Value offset = (down.offset - box.first[0]) * pitch + across.offset - box.first[1];
      taps.push_back({select(real, offset, zero_place),
                      down.weight ? select(real, down.weight * across.weight, 0) : Value()});
    }
  }
  return taps;
}

}  // namespace

std::optional<PixelGrain> staged_grain(const Problem& problem, const SpatialGeometry& geometry,
                                       const runtime::Capabilities& capabilities) {
  constexpr int shared_channels = 32;
  // Larger batches pass fewer barriers.
  const int widest = 8 / size_of(geometry.dtype);
  const int batch =
      shared_bytes_of(geometry.dtype, widest) <= capabilities.shared_bytes ? widest : widest / 2;
  const bool can_stage = capabilities.matrix_fragments && capabilities.subgroup_size == subgroup_size &&
                         capabilities.max_threads >= threads &&
                         shared_bytes_of(geometry.dtype, batch) <= capabilities.shared_bytes;
  if (!can_stage || size_of(geometry.dtype) > 4 || geometry.channels < 8 || problem.lanes < lanes ||
      !ImageCode::has_column_runs(problem, geometry, run))
    return std::nullopt;
  return PixelGrain{.lanes = lanes, .strip = shared_channels, .patch = patch_side, .batch = batch};
}

void sample_staged(const PixelCode& in, const Pixel& pixel, Value is_real, const AxisTaps& axes) {
  Builder& builder = in.code.builder();
  const DType dtype = in.geometry.dtype;
  const DType index_dtype = pixel.channel.dtype();
  const int batch = in.grain.batch;
  const int pitch = pitch_of(dtype);
  const int plane = box_rows * pitch;
  const Box box = box_around(in, axes);
  const Value stop = minimum(pixel.channel + in.grain.strip, in.channels);
  const auto finish = [&](Value channel, Value values) {
    builder.when(is_real & (channel < stop), [&] {
      in.finish({pixel.image, channel, pixel.position, pixel.span}, values);
    });
  };

  const auto read_directly = [&] {
    AxisTaps strided = axes;
    for (const int axis : {0, 1}) {
      for (Tap& tap : strided[axis]) tap.offset = tap.offset * in.strides[1 + axis];
    }
    const SamplingRoutine::Sampler sampler = blend(std::move(strided));
    builder.loop(pixel.channel, stop, 1, [&](Value channel) {
      finish(channel, sampler([&](Value offset) {
               return widen(in.array.load(in.origin(pixel.image, channel) + offset));
             }));
    });
  };

  const Array planes = builder.shared(dtype, std::int64_t{stages} * batch * plane);
  const Value thread = cast(builder.thread_id(), index_dtype);
  const Value row = thread >> 3;
  const Value column = (thread & 7) * run;
  static_assert(box_columns == 8 * run && threads >= 8 * box_rows);
  const Value copies = (box.first[0] + row <= box.last[0]) & (box.first[1] + column <= box.last[1]);
  const Value source = (box.first[0] + row) * in.strides[1] + box.first[1] + column;
  const auto start_copies = [&](Value channel, Value stage) {
    builder.when(copies & (channel < stop), [&] {
      for (int i = 0; i < batch; ++i) {
        const Value from = in.origin(pixel.image, minimum(channel + i, stop - 1)) + source;
        const Value to = (stage * batch + i) * plane + row * pitch + column;
        for (int piece = 0; piece < run; piece += piece_bytes / size_of(dtype))
          lang::copy_async(planes, to + piece, in.array, from + piece, builder.constant(true, bool_));
      }
    });
    lang::copy_commit(builder);
  };
  const auto read_staged = [&] {
    const SamplingRoutine::Sampler sampler = blend({taps_in(box, axes, pitch)});
    builder.when(thread < stages * batch,
                 [&] { planes.store(thread * plane + zero_place, builder.constant(0, dtype)); });
    for (int stage = 0; stage + 1 < stages; ++stage)
      start_copies(pixel.channel + stage * batch, in.code.index(stage));
    const Variable next_stage(in.code.index(0));
    builder.loop(pixel.channel, stop, batch, [&](Value channel) {
      const Value stage = next_stage.get();
      next_stage.set(select(stage == stages - 1, 0, stage + 1));
      lang::copy_wait(builder, stages - 2);
      lang::barrier(builder);
      start_copies(channel + (stages - 1) * batch, select(stage == 0, stages - 1, stage - 1));
      std::vector<Value> results(batch);
      for (int i = 0; i < batch; ++i)
        results[i] = sampler(
            [&](Value offset) { return widen(planes.load(offset + stage * (batch * plane) + i * plane)); });
      for (int i = 0; i < batch; ++i) finish(channel + i, results[i]);
    });
  };
  builder.when((box.last[0] - box.first[0] < box_rows) & (box.last[1] - box.first[1] < box_columns),
               read_staged, read_directly);
}

}  // namespace raddle::kernels
