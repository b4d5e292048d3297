// Convolution on the CPU's packed product. Patches exist only as the few rows that a thread is multiplying.

#include <algorithm>
#include <cmath>

#include "core/format.h"
#include "kernels/contraction/host_problem.h"
#include "kernels/convolution/implicit_gemm.h"
#include "kernels/epilogue.h"

namespace raddle::kernels {
namespace {

using enum ConvolutionProduct;
using Coordinates = std::array<std::int64_t, spatial_axes>;

class HostPatches final : public HostSource {
 public:
  HostPatches(const ConvolutionGeometry& geometry, std::span<const runtime::Binding> operands)
      : HostSource(geometry.product != weight_gradient),
        geometry_(geometry),
        operands_(operands),
        channels_(geometry.group_inputs()),
        joins_taps_(geometry.offset_groups == 0 && geometry.axes[width_axis].dilation == 1 &&
                    geometry.strides[width_axis] == channels_) {}

  void fill(const Block& block, HostRows target) const override {
    const std::int64_t group = block.batch % geometry_.groups;
    const std::int64_t pixels = along_k ? block.outers : block.depth;
    std::int64_t image =
        block.batch / geometry_.groups * geometry_.part_pixels() + (along_k ? block.outer : block.k);
    Coordinates position;
    for (int axis = width_axis; axis >= 0; --axis) {
      position[axis] = image % geometry_.axes[axis].output;
      image /= geometry_.axes[axis].output;
    }
    for (std::int64_t done = 0, count = 0; done < pixels; done += count) {
      count = std::min(pixels - done, geometry_.axes[width_axis].output - position[width_axis]);
      fill_rows(window_at(image, position, group), count, group, along_k ? block.k : block.outer,
                along_k ? block.depth : block.outers, target.from(done, 0));
      position[width_axis] = 0;
      int axis = width_axis - 1;
      while (axis >= 0 && ++position[axis] == geometry_.axes[axis].output) position[axis--] = 0;
      if (axis < 0) ++image;
    }
  }

 private:
  struct Window {
    std::int64_t image;
    std::int64_t pixel;
    std::int64_t origin;  ///< Of the group's channels in the image.
    Coordinates start;
    std::int64_t corner;  ///< The index of `start`.
  };

  /// Neighbouring elements of a patch that are neighbours in memory: some of a tap's, or of a row of taps.
  struct Run {
    std::int64_t tap;
    Coordinates shift;  ///< Of that tap.
    std::int64_t first;
    std::int64_t count;
    std::int64_t offset;  ///< From a window's corner.
  };

  Window window_at(std::int64_t image, const Coordinates& position, std::int64_t group) const {
    const std::int64_t first_channel = geometry_.has_phases() ? 0 : group * channels_;
    const std::int64_t origin = image * geometry_.image_stride + first_channel * geometry_.channel_stride;
    Window window = {image, 0, origin, {}, origin};
    for (int axis = 0; axis < spatial_axes; ++axis) {
      window.pixel = window.pixel * geometry_.axes[axis].output + position[axis];
      window.start[axis] = position[axis] * geometry_.axes[axis].stride - geometry_.axes[axis].padding;
    }
    for (int axis = width_axis; axis >= 0; --axis) {
      const PhaseAxis& phases = geometry_.phases[axis];
      if (phases.moves() && group % phases.count >= phases.first_moved) ++window.start[axis];
      if (phases.count > 1) group /= phases.count;
      window.corner += window.start[axis] * geometry_.strides[axis];
    }
    return window;
  }

  /// The window so many pixels further along its row.
  Window moved(Window window, std::int64_t pixels) const {
    const std::int64_t columns = pixels * geometry_.axes[width_axis].stride;
    window.pixel += pixels;
    window.start[width_axis] += columns;
    window.corner += columns * geometry_.strides[width_axis];
    return window;
  }

  /// Some elements of the patches of `pixels` neighbours in a row of the result.
  void fill_rows(const Window& window, std::int64_t pixels, std::int64_t group, std::int64_t first,
                 std::int64_t count, HostRows target) const {
    const std::int64_t run_taps = joins_taps_ ? geometry_.axes[width_axis].taps : 1;
    const std::int64_t length = run_taps * channels_;
    Run run = {first / length * run_taps, {}, first % length, 0, 0};
    Coordinates taps = {};
    for (std::int64_t axis = width_axis, rest = run.tap; rest > 0; rest /= geometry_.axes[axis--].taps)
      taps[axis] = rest % geometry_.axes[axis].taps;
    for (std::int64_t done = 0; done < count; done += run.count, run.tap += run_taps, run.first = 0) {
      run.count = std::min(length - run.first, count - done);
      run.offset = run.first;
      for (int axis = 0; axis < spatial_axes; ++axis) {
        run.shift[axis] = taps[axis] * geometry_.axes[axis].dilation;
        run.offset += run.shift[axis] * geometry_.strides[axis];
      }
      if (geometry_.offset_groups == 0) {
        copy_runs(window, pixels, run, target.from(0, done));
      } else {
        for (std::int64_t pixel = 0; pixel < pixels; ++pixel)
          interpolate(moved(window, pixel), run, group, target.row(pixel) + done);
      }
      taps[width_axis] += run_taps;
      for (int axis = width_axis; axis > 0 && taps[axis] == geometry_.axes[axis].taps; ++taps[--axis])
        taps[axis] = 0;
    }
  }

  bool contains(int axis, std::int64_t coordinate) const {
    return coordinate >= 0 && coordinate < geometry_.axes[axis].input;
  }

  /// The runs that touch no padding are evenly spaced, and are copied as one matrix.
  void copy_runs(const Window& window, std::int64_t pixels, const Run& run, HostRows out) const {
    if (!contains(0, window.start[0] + run.shift[0]) || !contains(1, window.start[1] + run.shift[1])) {
      for (std::int64_t pixel = 0; pixel < pixels; ++pixel) std::fill_n(out.row(pixel), run.count, 0.0F);
      return;
    }
    const WindowAxis& across = geometry_.axes[width_axis];
    const HostMatrix runs =
        HostMatrix{operands_[0].address(), geometry_.dtype, across.stride * geometry_.strides[width_axis], 1}
            .advanced(window.corner + run.offset);
    const auto copy_if_padded = [&](std::int64_t pixel) {
      // The part of the run that lies in the image's row.
      const std::int64_t in_row =
          (window.start[width_axis] + pixel * across.stride + run.shift[width_axis]) * channels_ + run.first;
      const std::int64_t first = std::clamp<std::int64_t>(-in_row, 0, run.count);
      const std::int64_t stop = std::clamp(across.input * channels_ - in_row, first, run.count);
      if (stop - first == run.count) return false;
      std::fill_n(out.row(pixel), run.count, 0.0F);
      if (first < stop) pack(runs.from(pixel, first), 1, stop - first, out.from(pixel, first));
      return true;
    };
    std::int64_t first = 0;
    while (first < pixels && copy_if_padded(first)) ++first;
    while (first < pixels && copy_if_padded(pixels - 1)) --pixels;
    if (first < pixels) pack(runs.from(first, 0), pixels - first, run.count, out.from(first, 0));
  }

  void interpolate(const Window& window, const Run& run, std::int64_t group, float* out) const {
    const std::int64_t together = geometry_.channels / geometry_.offset_groups;
    const std::int64_t pixels = geometry_.pixels();
    std::fill_n(out, run.count, 0.0F);
    for (std::int64_t done = 0, count = 0; done < run.count; done += count) {
      const std::int64_t channel = group * channels_ + run.first + done;
      count = std::min(together - channel % together, run.count - done);
      const std::int64_t tap =
          (window.image * geometry_.offset_groups + channel / together) * geometry_.taps() + run.tap;
      const std::array offsets = {floats(2)[tap * 2 * pixels + window.pixel],
                                  floats(2)[(tap * 2 + 1) * pixels + window.pixel]};
      if (!(std::abs(offsets[0]) < 0x1p40F && std::abs(offsets[1]) < 0x1p40F)) {
        if (std::isnan(offsets[0]) || std::isnan(offsets[1])) std::fill_n(out + done, count, NAN);
        continue;
      }
      const float scale = geometry_.has_mask ? floats(3)[tap * pixels + window.pixel] : 1;
      const std::array below = {std::floor(offsets[0]), std::floor(offsets[1])};
      for (int corner = 0; corner < 4; ++corner) {
        std::int64_t index = window.origin + run.first + done;
        float weight = scale;
        bool is_real = true;
        for (const int axis : {1, 2}) {
          const int side = (corner >> (2 - axis)) & 1;
          const std::int64_t coordinate =
              window.start[axis] + run.shift[axis] + static_cast<std::int64_t>(below[axis - 1]) + side;
          const float fraction = offsets[axis - 1] - below[axis - 1];
          is_real &= contains(axis, coordinate);
          index += is_real ? coordinate * geometry_.strides[axis] : 0;
          weight *= side == 1 ? fraction : 1 - fraction;
        }
        if (is_real) add_scaled(floats(0) + index, weight, count, out + done);
      }
    }
  }

  static void add_scaled(const float* __restrict values, float scale, std::int64_t count,
                         float* __restrict sums) {
    for (std::int64_t at = 0; at < count; ++at) sums[at] += scale * values[at];
  }

  const float* floats(int operand) const {
    return reinterpret_cast<const float*>(operands_[operand].address());
  }

  const ConvolutionGeometry& geometry_;
  std::span<const runtime::Binding> operands_;
  std::int64_t channels_;
  bool joins_taps_;  ///< Whether a row of taps is one run in memory.
};

HostOperand factor_of(const ConvolutionGeometry& geometry, const void* data) {
  if (geometry.product == weight_gradient) {
    return {{data, geometry.dtype, 1, geometry.output_channels},
            {geometry.part_pixels() * geometry.output_channels, geometry.group_outputs()},
            geometry.groups};
  }
  const HostOperand weights = {{data, geometry.dtype, geometry.patch_size(), 1},
                               {0, geometry.group_outputs() * geometry.patch_size()},
                               geometry.groups};
  return geometry.product == outputs_by_pixels ? weights : weights.transposed();
}

class HostConvolution final : public Variant {
 public:
  explicit HostConvolution(int blocking) : blocking_(blocking) {}

  std::string name() const override { return text("packed blocking {}", blocking_); }
  void build(const Problem& problem, runtime::Backend& backend) override {
    epilogue_.build(problem, backend);
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const ConvolutionGeometry& geometry = routine_of<ImplicitGemm>(problem).geometry;
    const HostPatches source(geometry, problem.bindings);
    HostOperand a = {.source = &source};
    HostOperand b = factor_of(geometry, problem.bindings[1].address());
    if (geometry.product != pixels_by_outputs) std::swap(a, b);
    epilogue_.run(problem, launcher, [&](const HostOutput& output) {
      multiply_blocked({a,
                        b,
                        geometry.batches(),
                        geometry.m(),
                        geometry.n(),
                        geometry.k(),
                        {output, geometry.m(), geometry.n()}},
                       blocking_);
    });
  }

 private:
  int blocking_;
  HostEpilogue epilogue_;
};

}  // namespace

Variants host_convolutions(const ConvolutionGeometry& geometry) {
  double work = 1;
  for (const std::int64_t size : {geometry.batches(), geometry.m(), geometry.n(), geometry.k()})
    work *= static_cast<double>(power_of_two_above(size));
  Variants variants;
  for (int blocking = 0; blocking < (work > 0x1p29 ? blocking_count : 1); ++blocking)
    variants.push_back(std::make_unique<HostConvolution>(blocking));
  return variants;
}

}  // namespace raddle::kernels
