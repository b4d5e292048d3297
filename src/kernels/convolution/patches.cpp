#include "kernels/convolution/patches.h"

#include <algorithm>
#include <numeric>

namespace raddle::kernels {
namespace {

using State = GemmOperand::State;

/// A place in the images is the sum of a pixel's share and a patch element's. A share has a coordinate along
/// each axis, and then these.
enum Share : std::uint8_t { index_share = spatial_axes, first_number, second_number };

class PatchShares {
 public:
  PatchShares(const ImageCode& given, const ConvolutionGeometry& whole, Value group, Value first_pixel)
      : images(given), geometry(whole), group_(group), first_pixel_(first_pixel) {}

  /// Its numbers are the image, and the pixel in it.
  State of_pixel(Value pixel) const {
    State share(second_number + 1);
    Value rest = first_pixel_ + pixel;
    Value phase = group_;
    for (int axis = width_axis; axis >= 0; --axis) {
      share[axis] = images.window_start(axis, images.split(axis, rest));
      const PhaseAxis& phases = geometry.phases[axis];
      if (phases.moves())
        share[axis] = share[axis] + cast(phase % phases.count >= phases.first_moved, rest.dtype());
      phase = phase / phases.count;
    }
    share[index_share] =
        index_of(share, rest * images.image_stride + first_channel() * images.channel_stride);
    share[first_number] = rest;
    share[second_number] = first_pixel_ + pixel - rest * pixels();
    return share;
  }

  /// Its numbers are the tap, and the channel among all groups.
  State of_element(Value element) const {
    State share(second_number + 1);
    const auto [tap, channel] = divide(element, geometry.group_inputs());
    Value rest = tap;
    for (int axis = width_axis; axis >= 0; --axis) {
      const auto [quotient, remainder] = divide(rest, geometry.axes[axis].taps);
      share[axis] = remainder * geometry.axes[axis].dilation;
      rest = quotient;
    }
    share[index_share] = index_of(share, channel * images.channel_stride);
    share[first_number] = tap;
    share[second_number] = first_channel() + channel;
    return share;
  }

  Value pixels() const {
    return images.outputs[0].divisor() * images.outputs[1].divisor() * images.outputs[2].divisor();
  }

  const ImageCode& images;
  const ConvolutionGeometry& geometry;

 private:
  /// Without signs, a division by a constant takes half the instructions.
  static std::array<Value, 2> divide(Value number, std::int64_t divisor) {
    const Value bits = bitcast(number, unsigned_of_size(size_of(number.dtype())));
    return {bitcast(bits / divisor, number.dtype()), bitcast(bits % divisor, number.dtype())};
  }

  Value first_channel() const { return group_ * (geometry.has_phases() ? 0 : geometry.group_inputs()); }

  Value index_of(const State& share, Value index) const {
    for (int axis = 0; axis < spatial_axes; ++axis) index = index + share[axis] * images.strides[axis];
    return index;
  }

  Value group_;
  Value first_pixel_;
};

class Patches final : public StoredOperand {
 public:
  Patches(const PatchShares& shares, Layout given)
      : StoredOperand(shares.images.array, given), shares_(shares) {}

  State locate(Value outer) const override {
    return layout.along_k ? shares_.of_pixel(outer) : shares_.of_element(outer);
  }

  Address address(const State& line, Value k) const override {
    const State other = layout.along_k ? shares_.of_element(k) : shares_.of_pixel(k);
    Value real;
    for (int axis = 0; axis < spatial_axes; ++axis) {
      if (shares_.geometry.axes[axis].leaves_input() || shares_.geometry.phases[axis].moves())
        real = both(real, shares_.images.contains(axis, line[axis] + other[axis]));
    }
    return {line[index_share] + other[index_share], real};
  }

 private:
  PatchShares shares_;
};

/// Each tap is moved by an offset, and interpolated between the four pixels around it.
class DeformedPatches final : public GemmOperand {
 public:
  DeformedPatches(const FusedCode& code, const PatchShares& shares, Layout given)
      : GemmOperand(given), code_(code), shares_(shares) {}

  State locate(Value outer) const override { return shares_.of_pixel(outer); }

  State fetch(const State& pixel, Value k, int lanes) const override {
    const ConvolutionGeometry& geometry = shares_.geometry;
    const ImageCode& images = shares_.images;
    const State element = shares_.of_element(k);
    const Value offset_group = element[second_number] / (geometry.channels / geometry.offset_groups);
    const Value tap = (pixel[first_number] * geometry.offset_groups + offset_group) * geometry.taps() +
                      element[first_number];

    struct Neighbour {
      Value step;
      Value weight;
      Value real;
    };
    std::array<std::array<Neighbour, 2>, 2> neighbours;
    for (const int axis : {1, 2}) {
      const Value offset =
          operand_array(code_, 2).load((tap * 2 + (axis - 1)) * shares_.pixels() + pixel[second_number]);
      const Value below = floor(offset);
      for (const int side : {0, 1}) {
        const Value step = cast(below, k.dtype()) + side;
        neighbours[axis - 1][side] = {step * images.strides[axis],
                                      side == 1 ? offset - below : 1 - (offset - below),
                                      images.contains(axis, pixel[axis] + element[axis] + step)};
      }
    }
    Value sum = code_.builder().constant(0, accumulator_of(geometry.dtype));
    for (const Neighbour& row : neighbours[0]) {
      for (const Neighbour& column : neighbours[1]) {
        const Value real = row.real & column.real;
        const Value index =
            select(real, pixel[index_share] + element[index_share] + row.step + column.step, 0);
        sum = select(real, fma(widen(images.array.load(index, lanes)), row.weight * column.weight, sum), sum);
      }
    }
    if (geometry.has_mask)
      sum = sum * operand_array(code_, 3).load(tap * shares_.pixels() + pixel[second_number]);
    return {cast(sum, geometry.dtype)};
  }

  Value decode(const State& /*line*/, Value /*k*/, const State& fetched) const override { return fetched[0]; }

 private:
  const FusedCode& code_;
  PatchShares shares_;
};

}  // namespace

bool has_patch_runs(const Problem& problem, const ConvolutionGeometry& geometry) {
  const std::int64_t together = std::gcd(
      geometry.group_inputs(), geometry.channels / std::max<std::int64_t>(geometry.offset_groups, 1));
  return ImageCode::has_channel_runs(problem, geometry, together,
                                     std::min(8, piece_bytes / size_of(geometry.dtype)));
}

std::unique_ptr<GemmOperand> read_patches(const FusedCode& code, const ImageCode& images,
                                          const ConvolutionGeometry& geometry, Value group,
                                          Value first_pixel) {
  const PatchShares shares(images, geometry, group, first_pixel);
  const GemmOperand::Layout layout = {.along_k = geometry.product != ConvolutionProduct::weight_gradient,
                                      .has_runs = has_patch_runs(code.problem(), geometry)};
  if (geometry.offset_groups > 0) return std::make_unique<DeformedPatches>(code, shares, layout);
  return std::make_unique<Patches>(shares, layout);
}

}  // namespace raddle::kernels
