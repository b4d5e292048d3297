#include "raddle/reduction.h"
#include "bindings.h"
#include "raddle/elementwise.h"

namespace raddle::python {
namespace {

using Reduction = Tensor (*)(const Tensor&, const Axes&, ReduceOptions);
using AxisChoice = std::optional<Shape>;

void def_reduction(nb::module_& module, const char* name, Reduction reduce, const char* description) {
  module.def(
      name,
      [reduce](const Tensor& x, const AxisChoice& axis, bool keepdims) {
        return reduce(x, to_axes(axis), {.keepdims = keepdims});
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, without_gil, description);
}

void def_accumulation(nb::module_& module, const char* name, Reduction reduce, const char* description) {
  module.def(
      name,
      [reduce](const Tensor& x, const AxisChoice& axis, std::optional<DType> dtype, bool keepdims) {
        const auto converted = [dtype](const Tensor& value) {
          return dtype && *dtype != value.dtype() ? astype(value, *dtype) : value;
        };
        return converted(reduce(converted(x), to_axes(axis), {.keepdims = keepdims}));
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), dtype_argument() = nb::none(), "keepdims"_a = false,
      without_gil, description);
}

void def_spread(nb::module_& module, const char* name,
                Tensor (*reduce)(const Tensor&, const Axes&, VarianceOptions), const char* description) {
  module.def(
      name,
      [reduce](const Tensor& x, const AxisChoice& axis, double correction, bool keepdims) {
        return reduce(x, to_axes(axis), {.correction = correction, .keepdims = keepdims});
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "correction"_a = 0.0, "keepdims"_a = false, without_gil,
      description);
}

void def_search(nb::module_& module, const char* name,
                Tensor (*search)(const Tensor&, std::optional<int>, ReduceOptions), const char* description) {
  module.def(
      name,
      [search](const Tensor& x, std::optional<int> axis, bool keepdims) {
        return search(x, axis, {.keepdims = keepdims});
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, without_gil, description);
}

}  // namespace

void bind_reduction(nb::module_& module) {
  def_accumulation(module, "sum", &sum,
                   "The sum. Integers give 64 bits; 16-bit floats accumulate in float32.");
  def_accumulation(module, "prod", &prod, "The product. Integers give 64 bits.");
  def_reduction(module, "mean", &mean, "The mean; float32 for integers.");
  def_spread(module, "var", &var, "The variance, with the count less `correction` as the divisor.");
  def_spread(module, "std", &stddev, "The square root of `var`.");
  def_reduction(module, "max", &max, "The largest element. NaN passes through.");
  def_reduction(module, "min", &min, "The smallest element. NaN passes through.");
  def_search(module, "argmax", &argmax,
             "The position of the first NaN, or else of the first largest element.");
  def_search(module, "argmin", &argmin,
             "The position of the first NaN, or else of the first smallest element.");
  def_reduction(module, "any", &any, "Whether any element is true.");
  def_reduction(module, "all", &all, "Whether every element is true.");
}

}  // namespace raddle::python
