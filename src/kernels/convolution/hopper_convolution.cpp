#include <algorithm>
#include <string_view>

#include "core/arithmetic.h"
#include "core/counters.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/contraction/hopper_results.h"
#include "kernels/convolution/implicit_gemm.h"
#include "kernels/convolution/patches.h"
#include "runtime/window_map.h"

namespace raddle::kernels {
namespace {

using enum ConvolutionProduct;

constexpr std::string_view producer_source =
#include "kernels/convolution/hopper_convolution.cu.inc"
    ;

constexpr int element_bytes = 2;
constexpr int line_channels = 64;

int rank_of(const ConvolutionGeometry& geometry) {
  return !geometry.axes[0].is_trivial() ? 3 : !geometry.axes[1].is_trivial() ? 2 : 1;
}

/// Counted from the last element.
std::int64_t last_start(const WindowAxis& window) { return window.overhang() - (window.span() - 1); }

/// The product that the kernel sees, in which each tap takes whole lines.
ContractionGeometry product_of(const ConvolutionGeometry& geometry) {
  const bool is_gradient = geometry.product == weight_gradient;
  const std::int64_t k_stride = is_gradient ? 0 : 1;
  return {.dtype = geometry.dtype,
          .batches = {1, geometry.batches()},
          .m = geometry.m(),
          .n = geometry.n(),
          .k = is_gradient ? geometry.k() : geometry.taps() * round_up(geometry.channels, line_channels),
          .a_strides = {0, 0, 0, k_stride},
          .b_strides = {0, 0, k_stride, 0}};
}

std::string producer_of(const ConvolutionGeometry& geometry) {
  std::string source =
      text("#define RD_SPATIAL_AXES {0}\nconstexpr int spatial_axes = {0};\n", rank_of(geometry));
  source += text("constexpr int channels = {};\n", geometry.channels);
  source += text("constexpr bool patches_are_a = {};\n", geometry.product == pixels_by_outputs);
  source += text("constexpr int phase_outputs = {};\n", geometry.has_phases() ? geometry.group_outputs() : 0);
  const auto define = [&](std::string_view name, const auto& axes, auto member) {
    source += text(
        "RD_INLINE constexpr int {}_along(int axis) {{ return axis == 0 ? {} : axis == 1 ? {} : {}; }}\n",
        name, axes[2].*member, axes[1].*member, axes[0].*member);
  };
  define("taps", geometry.axes, &WindowAxis::taps);
  define("stride", geometry.axes, &WindowAxis::stride);
  define("dilation", geometry.axes, &WindowAxis::dilation);
  define("padding", geometry.axes, &WindowAxis::padding);
  define("phases", geometry.phases, &PhaseAxis::count);
  define("first_moved", geometry.phases, &PhaseAxis::first_moved);
  return source.append(producer_source);
}

runtime::WindowMapRequest images_request(const ConvolutionGeometry& geometry, const runtime::Binding& base,
                                         int windows) {
  const int rank = rank_of(geometry);
  runtime::WindowMapRequest request = {.base = base,
                                       .dtype = geometry.dtype,
                                       .spatial_axes = rank,
                                       .extents = {geometry.channels},
                                       .channels = line_channels,
                                       .windows = windows};
  const auto add_axis = [&](int axis, std::int64_t extent, std::int64_t stride) {
    // An axis of one element has no stride of its own.
    const std::int64_t inner =
        request.extents[axis] * (axis == 0 ? element_bytes : request.strides[axis - 1]);
    request.extents[1 + axis] = extent;
    request.strides[axis] = extent == 1 ? inner : stride * element_bytes;
  };
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis& window = geometry.axes[width_axis - axis];
    add_axis(axis, window.input, geometry.strides[width_axis - axis]);
    request.first_starts[axis] = static_cast<int>(-window.padding);
    request.last_starts[axis] = static_cast<int>(last_start(window));
    request.steps[axis] = static_cast<int>(window.stride);
  }
  add_axis(rank, geometry.images, geometry.image_stride);
  return request;
}

runtime::TensorMapRequest factor_request(const ConvolutionGeometry& geometry, const runtime::Binding& base,
                                         int lines) {
  const auto request = [&](const std::array<std::int64_t, 3>& extents, std::int64_t line_stride,
                           std::int64_t batch_stride) {
    return runtime::TensorMapRequest{base,
                                     geometry.dtype,
                                     {extents[0], extents[1], extents[2], 1},
                                     {line_stride * element_bytes, batch_stride * element_bytes, piece_bytes},
                                     {line_channels, lines}};
  };
  const std::int64_t outputs = geometry.output_channels;
  if (geometry.product == weight_gradient)
    return request({outputs, geometry.part_pixels(), geometry.parts}, outputs,
                   geometry.part_pixels() * outputs);
  return request({geometry.channels, outputs, geometry.taps()}, geometry.patch_size(), geometry.channels);
}

class HopperConvolution final : public Variant {
 public:
  explicit HopperConvolution(const HopperGemmTiling& tiling) : tiling_(tiling) {}

  std::string name() const override { return name_of(tiling_); }

  void build(const Problem& problem, runtime::Backend& backend) override {
    const ConvolutionGeometry& geometry = routine_of<ImplicitGemm>(problem).geometry;
    tiling_ = fitted_to(problem, geometry.dtype, tiling_);
    kernel_ =
        &compile(backend, fused_hopper_gemm(problem, product_of(geometry), tiling_, producer_of(geometry)));
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const ConvolutionGeometry& geometry = routine_of<ImplicitGemm>(problem).geometry;
    runtime::Backend& backend = launcher.backend();
    const bool is_gradient = geometry.product == weight_gradient;
    int patch_lines = (is_gradient ? line_channels : tiling_.columns) / tiling_.cluster_along(along_m);
    int factor_lines = (is_gradient ? line_channels : tiling_.rows) / tiling_.cluster_along(along_n);
    if (geometry.product == pixels_by_outputs) std::swap(patch_lines, factor_lines);
    const auto narrow = [](std::int64_t size) { return static_cast<std::int32_t>(size); };
    HopperLoads loads = {
        .a = backend.encode_tensor_map(factor_request(geometry, problem.bindings[1], factor_lines)),
        .b = dynamic_cast<runtime::WindowMapper&>(backend).encode_window_map(
            images_request(geometry, problem.bindings[0], patch_lines)),
        .own_sizes = {narrow(geometry.axes[2].output), narrow(geometry.axes[1].output),
                      narrow(geometry.axes[0].output),
                      narrow(geometry.has_phases() ? 0 : geometry.part_pixels())}};
    if (geometry.product == pixels_by_outputs) std::swap(loads.a, loads.b);
    launcher.begin(problem);
    launch_hopper_gemm(backend, launcher.stream(), *kernel_, product_of(geometry), tiling_, loads,
                       launcher.bindings(), launcher.scalars(),
                       tiling_.stores_boxes != 0 ? hopper_result_of(problem, backend) : HopperResult());
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  HopperGemmTiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

bool suits_hopper(const Problem& problem, const ConvolutionGeometry& geometry) {
  // Some drivers describe smaller arrays wrongly.
  constexpr std::int64_t least_bytes = 128 << 10;
  constexpr std::int64_t most_count = 1 << 30;
  constexpr std::int64_t most_stride = 8;
  // The spatial axes share 16 bits for their corners, and as many for their shifts.
  const std::int64_t range = std::int64_t{1} << (16 / rank_of(geometry));
  const auto is_corner = [&](std::int64_t start) { return start >= -range / 2 && start < range / 2; };
  std::int64_t pixels = geometry.images;
  std::int64_t reach = (geometry.images - 1) * geometry.image_stride + geometry.channels;
  bool fits = geometry.images == 1 || geometry.image_stride > 0;
  for (int axis = 0; axis < spatial_axes; ++axis) {
    const WindowAxis& window = geometry.axes[axis];
    pixels *= window.input;
    reach += (window.input - 1) * geometry.strides[axis];
    fits &= window.stride <= most_stride &&
            window.span() + (geometry.phases[axis].moves() ? 1 : 0) <= range && is_corner(-window.padding) &&
            is_corner(last_start(window)) && (window.input == 1 || geometry.strides[axis] > 0);
  }
  const bool has_whole_lines = geometry.product == weight_gradient ? geometry.channels % line_channels == 0 &&
                                                                         geometry.output_channels % 8 == 0
                                                                   : geometry.channels >= line_channels / 2;
  return fits && has_whole_lines && is_narrow_float(geometry.dtype) &&
         (geometry.groups == 1 || geometry.has_phases()) && geometry.offset_groups == 0 &&
         has_patch_runs(problem, geometry) && is_piece_aligned(problem, 1) &&
         reach * element_bytes >= least_bytes &&
         std::max({pixels, geometry.images * geometry.pixels(), geometry.patch_size()}) < most_count / 2;
}

Variants hopper_convolutions(const ConvolutionGeometry& geometry, int compute_units) {
  Variants variants;
  for (const HopperGemmTiling& tiling : hopper_gemm_tilings(product_of(geometry), compute_units))
    variants.push_back(std::make_unique<HopperConvolution>(tiling));
  return variants;
}

}  // namespace raddle::kernels
