#include "raddle/sort.h"

#include "bindings.h"

namespace raddle::python {
namespace {

void def_sort(nb::module_& module, const char* name, Tensor (*order)(const Tensor&, int, SortOptions),
              const char* description) {
  module.def(
      name,
      [order](const Tensor& x, int axis, bool descending, bool /*stable*/) {
        return order(x, axis, {.descending = descending});
      },
      "x"_a, "axis"_a = -1, nb::kw_only(), "descending"_a = false, "stable"_a = true, without_gil,
      description);
}

}  // namespace

void bind_sort(nb::module_& module) {
  def_sort(module, "sort", &sort, "The elements in order along `axis`. NaN is greater than every number.");
  def_sort(
      module, "argsort", &argsort,
      "The positions that put `axis` in order. Equal elements keep their order, whatever `stable` says.");
  module.def(
      "top_k",
      [](const Tensor& x, std::int64_t k, int axis, bool largest) {
        const TopK top = [&] {
          const ReleasedGil released;
          return top_k(x, k, axis, {.largest = largest});
        }();
        return nb::module_::import_("raddle._types").attr("TopKResult")(top.values, top.indices);
      },
      "x"_a, "k"_a, "axis"_a = -1, nb::kw_only(), "largest"_a = true,
      nb::sig("def top_k(x: Tensor, k: int, axis: int = -1, *, largest: bool = True) -> "
              "raddle._types.TopKResult"),
      "The values and the indices of the `k` largest or smallest elements along `axis`, the most extreme "
      "first.\n\nOf equal elements, the earliest wins. NaN is greater than every number.");
  module.def(
      "searchsorted",
      [](const Tensor& sorted, const Tensor& values, const std::string& side, const OptionalTensor& sorter) {
        if (side != "left" && side != "right")
          throw ValueError("searchsorted: side must be 'left' or 'right', not '" + side + "'.");
        return searchsorted(sorted, values, {.right = side == "right", .sorter = sorter.value_or(Tensor())});
      },
      "x1"_a, "x2"_a, nb::kw_only(), "side"_a = "left", "sorter"_a = nb::none(), without_gil,
      "Where the values `x2` would be inserted to keep `x1` ascending.\n\nIf `x1` has several axes, each of "
      "its rows is searched for the same row of `x2`.");
}

}  // namespace raddle::python
