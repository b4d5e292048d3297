#include "raddle/scan.h"

#include "bindings.h"

namespace raddle::python {
namespace {

void def_accumulation(nb::module_& module, const char* name,
                      Tensor (*scan)(const Tensor&, std::optional<int>, CumulativeOptions),
                      const char* description) {
  module.def(
      name,
      [scan](const Tensor& x, std::optional<int> axis, std::optional<DType> dtype, bool include_initial) {
        return scan(x, axis, {.dtype = dtype, .include_initial = include_initial});
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), dtype_argument() = nb::none(), "include_initial"_a = false,
      without_gil, description);
}

}  // namespace

void bind_scan(nb::module_& module) {
  def_accumulation(module, "cumulative_sum", &cumulative_sum,
                   "The running sum along `axis`, after a 0 with `include_initial`. Integers give 64 bits.");
  def_accumulation(
      module, "cumulative_prod", &cumulative_prod,
      "The running product along `axis`, after a 1 with `include_initial`. Integers give 64 bits.");
  module.def("cumulative_max", &cumulative_max, "x"_a, "axis"_a = nb::none(), without_gil,
             "The largest element so far along `axis`. NaN passes through.");
  module.def("cumulative_min", &cumulative_min, "x"_a, "axis"_a = nb::none(), without_gil,
             "The smallest element so far along `axis`. NaN passes through.");
  module.def("logcumsumexp", &logcumsumexp, "x"_a, "axis"_a = nb::none(), without_gil,
             "`log(cumulative_sum(exp(x), axis))`, with no overflow on the way.");
}

}  // namespace raddle::python
