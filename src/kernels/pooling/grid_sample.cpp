#include "kernels/pooling/pooling.h"
#include "kernels/pooling/staged_patch.h"

namespace raddle::kernels {
namespace {

using nn::GridPadding;
using nn::Interpolation;
using GridStrides = std::array<std::int64_t, spatial_axes + 2>;

class GridSample final : public SamplingRoutine {
 public:
  GridSample(const SpatialGeometry& geometry, int rank, const GridStrides& strides,
             const nn::GridSampleOptions& options)
      : SamplingRoutine("grid_sample", geometry), rank_(rank), strides_(strides), options_(options) {}

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override {
    SamplingRoutine::write_key(problem, capabilities, key);
    key.fields(rank_, options_.mode, options_.padding_mode, options_.align_corners);
  }

 private:
  void add_arguments(Launcher& launcher) const override { launcher.add(strides_); }

  Arguments read_arguments(FusedCode& code) const override {
    const auto strides = code.next_arguments<spatial_axes + 2>();
    return {strides.begin(), strides.end()};
  }

  bool has_few_taps() const override { return options_.mode != Interpolation::cubic && rank_ < spatial_axes; }

  std::optional<PixelGrain> large_grain(const Problem& problem,
                                        const runtime::Capabilities& capabilities) const override {
    if (rank_ != 2 || geometry().channels_last || geometry().axes[1].is_trivial()) return std::nullopt;
    if (const std::optional<PixelGrain> staged = staged_grain(problem, geometry(), capabilities))
      return staged;
    constexpr int batch = 8;
    if (!has_few_taps() || geometry().channels < batch) return std::nullopt;
    return PixelGrain{.strip = 4 * batch, .batch = batch};
  }

  void trace_task(const PixelCode& in, const Pixel& first) const override {
    if (in.grain.patch == 0) return SamplingRoutine::trace_task(in, first);
    // Threads past the edges repeat the last outputs, and help to copy.
    Pixel inside = first;
    Value is_real;
    for (const int axis : {1, width_axis}) {
      const Value last = in.outputs[axis].divisor() - (axis == width_axis ? in.grain.lanes : 1);
      is_real = both(is_real, first.position[axis] <= last);
      inside.position[axis] = minimum(first.position[axis], last);
    }
    const Arguments strides = read_arguments(in.code);
    in.for_each_run(inside, [&](const Pixel& run) {
      sample_staged(
          in, run, is_real,
          taps_of(in, strides, run.image, {run.position[0], run.position[1], in.lane_indices(run.span)}));
    });
  }

  Sampler plan(const PixelCode& in, const Arguments& strides, Value image,
               const Position& position) const override {
    return blend(taps_of(in, strides, image, position));
  }

  std::vector<std::vector<Tap>> taps_of(const PixelCode& in, const Arguments& strides, Value image,
                                        const Position& position) const {
    Value point = image * strides[0];
    for (int axis = 0; axis < spatial_axes; ++axis) point = point + position[axis] * strides[1 + axis];
    std::vector<std::vector<Tap>> axes;
    axes.reserve(rank_);
    for (int axis = spatial_axes - rank_; axis < spatial_axes; ++axis) {
      const Value given = operand_array(in.code, 1).load(point + (width_axis - axis) * strides.back());
      axes.push_back(taps_at(in, axis, cast(given, accumulator_of(geometry().dtype))));
    }
    return axes;
  }

  std::vector<Tap> taps_at(const PixelCode& in, int axis, Value normalized) const {
    const Value size = cast(in.inputs[axis], normalized.dtype());
    const Value place =
        options_.align_corners ? (normalized + 1) * 0.5 * (size - 1) : ((normalized + 1) * size - 1) * 0.5;
    const Value stride = in.grain.patch > 0 ? in.code.index(1) : in.strides[axis];
    const auto locate = [&](Value whole) {
      // NaN would become 0, which is inside.
      const Value coordinate = cast(select(whole >= 0, whole, -1), in.inputs[axis].dtype());
      const Value real = in.contains(axis, coordinate);
      return Tap{select(real, coordinate, 0) * stride, {}, real};
    };
    if (options_.mode == Interpolation::cubic)
      return taps_around(place, true, [&](Value whole) { return locate(fold_inside(whole, size)); });
    if (options_.mode == Interpolation::linear) return taps_around(fold_inside(place, size), false, locate);
    return {locate(ir::apply(Op::round, {fold_inside(place, size)}))};
  }

  Value fold_inside(Value place, Value size) const {
    if (options_.padding_mode == GridPadding::zeros) return place;
    if (options_.padding_mode == GridPadding::reflection) {
      // The mirrors are at the centres of the outermost pixels, or at their edges.
      const double low = options_.align_corners ? 0 : -0.5;
      const Value span = options_.align_corners ? maximum(size - 1, 1) : size;
      const Value distance = abs(place - low);
      const Value phase = distance - floor(distance / (2 * span)) * (2 * span);
      place = minimum(phase, 2 * span - phase) + low;
    }
    return minimum(maximum(place, 0), size - 1);
  }

  int rank_;
  GridStrides strides_;
  nn::GridSampleOptions options_;
};

}  // namespace

std::shared_ptr<const Routine> sample_grid(const SpatialGeometry& geometry, int rank,
                                           const GridStrides& grid_strides,
                                           const nn::GridSampleOptions& options) {
  return std::make_shared<GridSample>(geometry, rank, grid_strides, options);
}

}  // namespace raddle::kernels
