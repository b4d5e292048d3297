// Convolution on the CPU's packed product. Patches exist only as the few rows that a thread is multiplying.

#include <algorithm>
#include <cmath>
#include <cstring>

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
    constexpr std::int64_t most_windows = 16;
    const std::int64_t group = block.batch % geometry_.groups;
    const std::int64_t first =
        block.batch / geometry_.groups * geometry_.part_pixels() + (along_k ? block.outer : block.k);
    const std::int64_t pixels = along_k ? block.outers : block.depth;
    std::array<Window, most_windows> windows;
    Coordinates position;
    std::int64_t image = first;
    for (int axis = width_axis; axis >= 0; --axis) {
      position[axis] = image % geometry_.axes[axis].output;
      image /= geometry_.axes[axis].output;
    }
    for (std::int64_t done = 0; done < pixels; done += most_windows) {
      const std::span some(windows.data(), std::min(most_windows, pixels - done));
      for (Window& window : some) {
        window = window_at(image, position, group);
        int axis = width_axis;
        while (axis >= 0 && ++position[axis] == geometry_.axes[axis].output) position[axis--] = 0;
        if (axis < 0) ++image;
      }
      fill_rows(some, group, along_k ? block.k : block.outer, along_k ? block.depth : block.outers,
                target.from(done, 0));
    }
  }

 private:
  struct Window {
    std::int64_t image;
    std::int64_t pixel;
    std::int64_t origin;  ///< Of the group's channels in the image.
    Coordinates start;
    std::int64_t corner;  ///< The index of `start`.
    bool is_inside;       ///< Whether it touches no padding.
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
    const std::int64_t origin = image * geometry_.image_stride + group * channels_ * geometry_.channel_stride;
    Window window = {image, 0, origin, {}, origin, true};
    for (int axis = 0; axis < spatial_axes; ++axis) {
      window.pixel = window.pixel * geometry_.axes[axis].output + position[axis];
      window.start[axis] = position[axis] * geometry_.axes[axis].stride - geometry_.axes[axis].padding;
      window.corner += window.start[axis] * geometry_.strides[axis];
      window.is_inside &= window.start[axis] >= 0 &&
                          window.start[axis] + geometry_.axes[axis].span() <= geometry_.axes[axis].input;
    }
    return window;
  }

  void fill_rows(std::span<const Window> windows, std::int64_t group, std::int64_t first, std::int64_t count,
                 HostRows target) const {
    const std::int64_t run_taps = joins_taps_ ? geometry_.axes[width_axis].taps : 1;
    const std::int64_t length = run_taps * channels_;
    Run run = {first / length * run_taps, {}, first % length, 0, 0};
    Coordinates taps;
    for (std::int64_t axis = width_axis, rest = run.tap; axis >= 0; rest /= geometry_.axes[axis--].taps)
      taps[axis] = rest % geometry_.axes[axis].taps;
    for (std::int64_t done = 0; done < count; done += run.count, run.tap += run_taps, run.first = 0) {
      run.count = std::min(length - run.first, count - done);
      run.offset = run.first;
      for (int axis = 0; axis < spatial_axes; ++axis) {
        run.shift[axis] = taps[axis] * geometry_.axes[axis].dilation;
        run.offset += run.shift[axis] * geometry_.strides[axis];
      }
      float* out = target.data + done;
      for (const Window& window : windows) {
        if (geometry_.offset_groups > 0) {
          interpolate(window, run, group, out);
        } else if (window.is_inside) {
          copy(window.corner + run.offset, run.count, out);
        } else {
          copy_padded(window, run, out);
        }
        out += target.stride;
      }
      taps[width_axis] += run_taps;
      for (int axis = width_axis; axis > 0 && taps[axis] == geometry_.axes[axis].taps; ++taps[--axis])
        taps[axis] = 0;
    }
  }

  bool contains(int axis, std::int64_t coordinate) const {
    return coordinate >= 0 && coordinate < geometry_.axes[axis].input;
  }

  void copy(std::int64_t index, std::int64_t count, float* out) const {
    if (geometry_.dtype == float32) {
      std::memcpy(out, floats(0) + index, count * sizeof(float));
    } else {
      pack(HostMatrix{operands_[0].address(), geometry_.dtype, 0, 1}.advanced(index), 1, count, {out, 0});
    }
  }

  void copy_padded(const Window& window, const Run& run, float* out) const {
    const bool is_real =
        contains(0, window.start[0] + run.shift[0]) && contains(1, window.start[1] + run.shift[1]);
    // The part of the run that lies in the image's row.
    const std::int64_t in_row = (window.start[width_axis] + run.shift[width_axis]) * channels_ + run.first;
    const std::int64_t first = is_real ? std::clamp<std::int64_t>(-in_row, 0, run.count) : run.count;
    const std::int64_t stop =
        std::clamp(geometry_.axes[width_axis].input * channels_ - in_row, first, run.count);
    std::fill(out, out + first, 0.0F);
    std::fill(out + stop, out + run.count, 0.0F);
    if (first < stop) copy(window.corner + run.offset + first, stop - first, out + first);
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
