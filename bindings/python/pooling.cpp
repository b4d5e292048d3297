#include "raddle/pooling.h"

#include <nanobind/stl/vector.h>

#include <vector>

#include "bindings.h"
#include "choices.h"

namespace raddle::python {
namespace {

using nn::GridPadding;
using nn::Interpolation;

Interpolation mode_named(const std::string& operation, const std::string& name) {
  if (name == "nearest") return Interpolation::nearest;
  if (name == "nearest-exact") return Interpolation::nearest_exact;
  if (name == "linear" || name == "bilinear" || name == "trilinear") return Interpolation::linear;
  if (name == "cubic" || name == "bicubic") return Interpolation::cubic;
  if (name == "area") return Interpolation::area;
  throw ValueError(operation + ": there is no mode '" + name + "'. Use 'nearest', 'linear' or 'cubic'.");
}

constexpr Choices<GridPadding, 3> paddings = {"padding_mode", {"zeros", "border", "reflection"}};

void bind_maximum(nb::module_& module, const char* name, decltype(&nn::max_pool1d) function) {
  module.def(
      name,
      [=](const Tensor& x, const Shape& kernel_size, const std::optional<Shape>& stride, const Shape& padding,
          const Shape& dilation, bool ceil_mode) {
        return function(x, kernel_size, {stride.value_or(Shape()), padding, dilation, ceil_mode});
      },
      "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = 1,
      "ceil_mode"_a = false, without_gil,
      "The greatest element of each window of `[batch, channels, ...]`. `stride` defaults to `kernel_size`.");
}

void bind_average(nb::module_& module, const char* name, decltype(&nn::avg_pool1d) function) {
  module.def(
      name,
      [=](const Tensor& x, const Shape& kernel_size, const std::optional<Shape>& stride, const Shape& padding,
          bool ceil_mode, bool count_include_pad, std::optional<std::int64_t> divisor_override) {
        return function(x, kernel_size,
                        {stride.value_or(Shape()), padding, ceil_mode, count_include_pad, divisor_override});
      },
      "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "ceil_mode"_a = false,
      "count_include_pad"_a = true, "divisor_override"_a = nb::none(), without_gil,
      "The mean of each window of `[batch, channels, ...]`. `stride` defaults to `kernel_size`.");
}

void bind_adaptive(nb::module_& module, const char* name, decltype(&nn::adaptive_max_pool1d) function) {
  module.def(name, function, "x"_a, "output_size"_a, without_gil,
             "Pools `[batch, channels, ...]` with the windows that give `output_size`.");
}

}  // namespace

void bind_pooling(nb::module_& module) {
  bind_maximum(module, "max_pool1d", nn::max_pool1d);
  bind_maximum(module, "max_pool2d", nn::max_pool2d);
  bind_maximum(module, "max_pool3d", nn::max_pool3d);
  bind_average(module, "avg_pool1d", nn::avg_pool1d);
  bind_average(module, "avg_pool2d", nn::avg_pool2d);
  bind_average(module, "avg_pool3d", nn::avg_pool3d);
  bind_adaptive(module, "adaptive_max_pool1d", nn::adaptive_max_pool1d);
  bind_adaptive(module, "adaptive_max_pool2d", nn::adaptive_max_pool2d);
  bind_adaptive(module, "adaptive_max_pool3d", nn::adaptive_max_pool3d);
  bind_adaptive(module, "adaptive_avg_pool1d", nn::adaptive_avg_pool1d);
  bind_adaptive(module, "adaptive_avg_pool2d", nn::adaptive_avg_pool2d);
  bind_adaptive(module, "adaptive_avg_pool3d", nn::adaptive_avg_pool3d);

  using Factors = std::vector<double>;
  module.def(
      "interpolate",
      [](const Tensor& x, const std::optional<Shape>& size,
         const std::optional<std::variant<double, Factors>>& scale_factor, const std::string& mode,
         std::optional<bool> align_corners) {
        const Factors factors =
            scale_factor ? std::visit([](const auto& given) { return Factors{given}; }, *scale_factor)
                         : Factors();
        return nn::interpolate(x, {size.value_or(Shape()), factors, mode_named("interpolate", mode),
                                   align_corners.value_or(false)});
      },
      "x"_a, "size"_a = nb::none(), "scale_factor"_a = nb::none(), "mode"_a = "nearest",
      "align_corners"_a = nb::none(), without_gil,
      "Resizes the 1 to 3 spatial axes of `[batch, channels, ...]` to `size`, or by "
      "`scale_factor`.\n\n`mode` is \"nearest\", "
      "\"nearest-exact\", \"linear\" (or \"bilinear\", \"trilinear\"), \"cubic\" (or \"bicubic\") or "
      "\"area\".");
  module.def(
      "grid_sample",
      [](const Tensor& x, const Tensor& grid, const std::string& mode, const std::string& padding_mode,
         std::optional<bool> align_corners) {
        return nn::grid_sample(x, grid,
                               {mode_named("grid_sample", mode), paddings.parse("grid_sample", padding_mode),
                                align_corners.value_or(false)});
      },
      "x"_a, "grid"_a, "mode"_a = "bilinear", "padding_mode"_a = "zeros", "align_corners"_a = nb::none(),
      without_gil,
      "Samples `[batch, channels, ...]` at the points of `grid`, whose last axis holds coordinates from -1 "
      "to 1, the "
      "width's first.\n\n`mode` is \"nearest\", \"bilinear\" or \"bicubic\"; `padding_mode` is \"zeros\", "
      "\"border\" or "
      "\"reflection\".");
}

}  // namespace raddle::python
