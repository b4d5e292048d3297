#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "raddle/manipulation.h"

namespace raddle::python {
namespace {

Tensor reshaped(const Tensor& x, const Shape& shape, std::optional<bool> make_copy) {
  if (make_copy == true) return reshape(copy(x), shape);
  Tensor result = reshape(x, shape);
  // Only a copy turns scattered elements into contiguous ones.
  if (make_copy == false && result.is_contiguous() && !x.is_contiguous()) {
    throw ValueError("reshape: " + to_string(x.shape()) + " with the strides " + to_string(x.strides()) +
                     " needs a copy to become " + to_string(shape) + ", but copy=False.");
  }
  return result;
}

Tensor reshape_method(const Tensor& x, const nb::args& sizes) {
  Shape shape;
  if (!shape_from_python(sizes.size() == 1 ? nb::handle(sizes[0]) : nb::handle(sizes), shape)) {
    throw TypeError("reshape: takes integers, or one sequence of them.");
  }
  const ReleasedGil released;
  return reshape(x, shape);
}

/// The axes counted from the start, each at most once.
Shape distinct_axes(const Shape& axes, int rank) {
  Shape positions;
  for (const std::int64_t axis : axes) {
    if (axis < -rank || axis >= rank) {
      throw IndexError("moveaxis: axis " + std::to_string(axis) + " is out of range for " +
                       std::to_string(rank) + " axes.");
    }
    const std::int64_t position = axis < 0 ? axis + rank : axis;
    if (std::count(positions.begin(), positions.end(), position) != 0) {
      throw ValueError("moveaxis: " + to_string(axes) + " repeats an axis.");
    }
    positions.push_back(position);
  }
  return positions;
}

Tensor concatenate(std::vector<Tensor> tensors, std::optional<int> axis) {
  if (!axis) {
    for (Tensor& tensor : tensors) tensor = reshape(tensor, {tensor.size()});
  }
  return concat(tensors, axis.value_or(0));
}

Shape broadcast_all(const nb::args& shapes) {
  Shape common;
  for (const nb::handle shape : shapes) {
    Shape next;
    if (!shape_from_python(shape, next)) {
      throw TypeError("broadcast_shapes: takes sequences of integers, not " + class_name(shape) + ".");
    }
    common = broadcast_shapes(common, next);
  }
  return common;
}

}  // namespace

Tensor move_axes(const Tensor& x, const Shape& source, const Shape& destination) {
  if (source.size() != destination.size()) {
    throw ValueError("moveaxis: " + to_string(source) + " and " + to_string(destination) +
                     " differ in length.");
  }
  const Shape from = distinct_axes(source, x.ndim());
  const Shape to = distinct_axes(destination, x.ndim());
  constexpr std::int64_t unassigned = -1;
  Shape order = Shape::filled(x.ndim(), unassigned);
  for (int i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (std::count(from.begin(), from.end(), axis) == 0)
      *std::find(order.begin(), order.end(), unassigned) = axis;
  }
  return permute_dims(x, order);
}

void bind_manipulation(nb::module_& module, TensorClass& tensor) {
  const char* reshaping = "A view where the strides allow it, else a copy. One size may be -1.";
  module.def("reshape", &reshaped, "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none(), without_gil,
             reshaping);
  tensor.def("reshape", &reshape_method,
             nb::sig("def reshape(self, *shape: int | collections.abc.Sequence[int]) -> Tensor"), reshaping);
  module.def("permute_dims", &permute_dims, "x"_a, "axes"_a, without_gil,
             "The view with its axes in this order.");
  module.def("swapaxes", &swapaxes, "x"_a, "axis1"_a, "axis2"_a, without_gil,
             "The view with two axes swapped.");
  module.def("moveaxis", &move_axes, "x"_a, "source"_a, "destination"_a, without_gil,
             "The view with these axes moved, and the others in their old order.");
  module.def("matrix_transpose", &matrix_transpose, "x"_a, without_gil,
             "The view with the last two axes swapped.");
  module.def("broadcast_to", &broadcast_to, "x"_a, "shape"_a, without_gil,
             "The view that repeats `x` to `shape`.");
  module.def("broadcast_shapes", &broadcast_all,
             nb::sig("def broadcast_shapes(*shapes: int | collections.abc.Sequence[int]) -> tuple[int, ...]"),
             "The shape that all of these broadcast to.");
  module.def("expand_dims", &expand_dims, "x"_a, "axis"_a = 0, without_gil,
             "The view with a new axis of size 1.");
  module.def(
      "squeeze", [](const Tensor& x, const std::optional<Shape>& axis) { return squeeze(x, to_axes(axis)); },
      "x"_a, "axis"_a = nb::none(), without_gil,
      "The view without these axes of size 1; by default all of them.");
  module.def(
      "flip", [](const Tensor& x, const std::optional<Shape>& axis) { return flip(x, to_axes(axis)); }, "x"_a,
      "axis"_a = nb::none(), without_gil, "The view with these axes reversed; by default all of them.");
  module.def(
      "unstack", [](const Tensor& x, int axis) { return nb::tuple(nb::cast(unstack(x, axis))); }, "x"_a,
      "axis"_a = 0, nb::sig("def unstack(x: Tensor, axis: int = 0) -> tuple[Tensor, ...]"),
      "The views at each position of `axis`.");
  module.def("contiguous", &contiguous, "x"_a, without_gil,
             "`x` if it is contiguous, else a row-major copy.");
  module.def("copy", &copy, "x"_a, without_gil,
             "A row-major copy in memory of its own, which depends on no base, file or borrowed memory.");
  module.def("concat", &concatenate, "arrays"_a, "axis"_a.none() = 0, without_gil,
             "Joins tensors along an axis; with `axis=None`, flattened.");
  module.def("stack", &stack, "arrays"_a, "axis"_a = 0, without_gil,
             "Joins tensors of one shape along a new axis.");
}

}  // namespace raddle::python
