#include "raddle/gather.h"

#include <nanobind/stl/vector.h>

#include <utility>
#include <vector>

#include "host_data.h"

namespace raddle::python {
namespace {

using ReduceName = std::optional<std::string>;
using Write = void (*)(Tensor&, const Tensor&, const Operand&, int, WriteOptions, ScatterOptions);
using Copy = Tensor (*)(const Tensor&, const Tensor&, const Operand&, int, ScatterOptions);
using Add = Tensor (*)(const Tensor&, const Tensor&, const Operand&, int);
using Handled = nb::pointer_and_handle<TensorObject>;

ScatterOptions scatter_options(const char* operation, const ReduceName& name, bool unique_indices) {
  if (name && name != "add" && name != "max" && name != "min")
    throw ValueError(std::string(operation) + ": reduce must be None, 'add', 'max' or 'min', not '" + *name +
                     "'.");
  using enum ScatterReduce;
  return {.reduce = !name           ? none
                    : name == "add" ? add
                    : name == "max" ? max
                                    : min,
          .unique_indices = unique_indices};
}

/// Calls `function(x, values)` without the GIL.
template <typename Function>
Tensor with_values(Handled x, OperandLike values, const Function& function) {
  const Tensor base = x.p->read();
  const OwnedOperand owned(values, x.h, base.dtype());
  const ReleasedGil released;
  return function(base, owned.operand());
}

void def_write(nb::module_& module, const char* name, Write write, int default_axis,
               const char* description) {
  module.def(
      name,
      [name, write](Handled x, const Tensor& indices, OperandLike values, int axis, const ReduceName& reduce,
                    bool unique_indices, bool in_place) {
        const ScatterOptions options = scatter_options(name, reduce, unique_indices);
        const OwnedOperand owned(values, x.h, x.p->read().dtype());
        x.p->update([&](Tensor& base) {
          write(base, indices, owned.operand(), axis, {.in_place = in_place}, options);
        });
      },
      "x"_a, "indices"_a, "values"_a, "axis"_a = default_axis, nb::kw_only(), "reduce"_a = nb::none(),
      "unique_indices"_a = false, "in_place"_a = false, description);
}

void def_copy(nb::module_& module, const char* name, Copy copy, int default_axis, const char* description) {
  module.def(
      name,
      [name, copy](Handled x, const Tensor& indices, OperandLike values, int axis, const ReduceName& reduce,
                   bool unique_indices) {
        return with_values(x, values, [&](const Tensor& base, const Operand& source) {
          return copy(base, indices, source, axis, scatter_options(name, reduce, unique_indices));
        });
      },
      "x"_a, "indices"_a, "values"_a, "axis"_a = default_axis, nb::kw_only(), "reduce"_a = nb::none(),
      "unique_indices"_a = false, description);
}

void def_add(nb::module_& module, const char* name, Add add, int default_axis, const char* description) {
  module.def(
      name,
      [add](Handled x, const Tensor& indices, OperandLike values, int axis) {
        return with_values(x, values, [&](const Tensor& base, const Operand& source) {
          return add(base, indices, source, axis);
        });
      },
      "x"_a, "indices"_a, "values"_a, "axis"_a = default_axis, description);
}

/// `signature` names the result's type, a named tuple of the fields that `find` fills in.
void def_unique(nb::module_& module, const char* name, Unique (*find)(const Tensor&), const char* type,
                const char* signature, const char* description) {
  module.def(
      name,
      [find, type](const Tensor& x) {
        const Unique found = [&] {
          const ReleasedGil released;
          return find(x);
        }();
        nb::list fields;
        for (const Tensor* field : {&found.values, &found.indices, &found.inverse_indices, &found.counts}) {
          if (field->defined()) fields.append(to_python(*field));
        }
        return nb::module_::import_("raddle._types").attr(type)(*fields);
      },
      "x"_a, nb::sig(signature), description);
}

void bind_scatters(nb::module_& module) {
  def_copy(
      module, "scatter", &scatter, -1,
      "`x` with `values` written where `take_along_axis` would read.\n\nOf values that meet, the last wins, "
      "unless `reduce` is 'add', 'max' or 'min'. `unique_indices` promises that none meet.");
  def_add(module, "scatter_add", &scatter_add, -1, "`scatter` with `reduce='add'`.");
  def_write(module, "scatter_into", &scatter_into, -1,
            "`scatter` that changes `x`. With `in_place`, it raises ValueError rather than copy the memory.");
  def_copy(
      module, "index_copy", &index_copy, 0,
      "`x` with `values` written where `take` would read: whole rows. The options are those of `scatter`.");
  def_add(module, "index_add", &index_add, 0, "`index_copy` with `reduce='add'`.");
  def_write(
      module, "index_copy_into", &index_copy_into, 0,
      "`index_copy` that changes `x`. With `in_place`, it raises ValueError rather than copy the memory.");
  module.def(
      "scatter_nd",
      [](Handled x, const Tensor& indices, OperandLike values, const ReduceName& reduce,
         bool unique_indices) {
        return with_values(x, values, [&](const Tensor& base, const Operand& source) {
          return scatter_nd(base, indices, source, scatter_options("scatter_nd", reduce, unique_indices));
        });
      },
      "x"_a, "indices"_a, "values"_a, nb::kw_only(), "reduce"_a = nb::none(), "unique_indices"_a = false,
      "`x` with `values` written where `gather_nd` would read. The options are those of `scatter`.");
}

}  // namespace

void bind_gather(nb::module_& module) {
  bind_scatters(module);
  module.def("gather_nd", &gather_nd, "x"_a, "indices"_a, without_gil,
             "Picks from the first axes of `x`, at the coordinates in the last axis of `indices`.");
  module.def("masked_select", &masked_select, "x"_a, "mask"_a, without_gil,
             "The elements of `x` where `mask` is true. The two broadcast. Waits for the device.");
  module.def(
      "nonzero",
      [](const Tensor& x) {
        std::vector<Tensor> coordinates = [&] {
          const ReleasedGil released;
          return nonzero(x);
        }();
        return nb::tuple(nb::cast(std::move(coordinates)));
      },
      "x"_a, nb::sig("def nonzero(x: Tensor) -> tuple[Tensor, ...]"),
      "For each axis, the coordinates of the elements that are not zero. Waits for the device.");
  module.def("unique_values", &unique_values, "x"_a, without_gil,
             "The distinct elements, in ascending order. No two NaNs are equal. Waits for the device.");
  def_unique(module, "unique_counts", &unique_counts, "UniqueCountsResult",
             "def unique_counts(x: Tensor) -> raddle._types.UniqueCountsResult",
             "`unique_values`, and how often each occurs.");
  def_unique(module, "unique_inverse", &unique_inverse, "UniqueInverseResult",
             "def unique_inverse(x: Tensor) -> raddle._types.UniqueInverseResult",
             "`unique_values`, and each element's place among them.");
  def_unique(module, "unique_all", &unique_all, "UniqueAllResult",
             "def unique_all(x: Tensor) -> raddle._types.UniqueAllResult",
             "`unique_values`, where each first occurs, each element's place among them, and their counts.");
}

}  // namespace raddle::python
