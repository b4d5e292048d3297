// NumPy's subscripts, in terms of views, `take` and `where`.

#include <numeric>
#include <vector>

#include "host_data.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle::python {
namespace {

/// An integer array or a boolean mask in a subscript.
struct ArrayIndex {
  Tensor values;
  std::size_t entry = 0;  ///< Where its first whole slice is in `Subscript::basic`.
};

struct Subscript {
  std::vector<Index> basic;  ///< With a whole slice for each axis that an array indexes.
  std::vector<ArrayIndex> arrays;
  /// Whether the arrays and integers stand side by side. If not, NumPy puts the arrays' axes first.
  bool adjacent = true;

  bool has_mask() const {
    return std::any_of(arrays.begin(), arrays.end(),
                       [](const ArrayIndex& array) { return array.values.dtype() == bool_; });
  }

  /// The axis of `view`, which is `x[basic]`, that `array` starts at.
  int axis_of(const ArrayIndex& array, const Tensor& view) const {
    const auto entry = basic.begin() + static_cast<std::ptrdiff_t>(array.entry);
    const auto makes_axis = [](const Index& index) { return !std::holds_alternative<std::int64_t>(index); };
    const auto is_ellipsis = [](const Index& index) { return std::holds_alternative<Ellipsis>(index); };
    if (std::any_of(basic.begin(), entry, is_ellipsis)) {
      return view.ndim() - static_cast<int>(std::count_if(entry, basic.end(), makes_axis));
    }
    return static_cast<int>(std::count_if(basic.begin(), entry, makes_axis));
  }
};

Slice slice_from_python(PyObject* object) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(object, &start, &stop, &step) != 0) throw nb::python_error();
  const auto* given = reinterpret_cast<PySliceObject*>(object);
  Slice range{.step = step};
  if (given->start != Py_None) range.start = start;
  if (given->stop != Py_None) range.stop = stop;
  return range;
}

std::optional<std::int64_t> integer_index(PyObject* object) {
  if (PyBool_Check(object) || PyIndex_Check(object) == 0) return std::nullopt;
  const Py_ssize_t position = PyNumber_AsSsize_t(object, PyExc_IndexError);
  if (position != -1 || PyErr_Occurred() == nullptr) return position;
  // Arrays claim to be integers until they are asked.
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  return std::nullopt;
}

Tensor array_index(nb::handle entry, Device device) {
  const auto refuse = [](const std::string& given) {
    return IndexError("index: takes integers, slices, None, ... and integer or boolean arrays, not " + given +
                      ".");
  };
  if (!is_operand(entry) || PyFloat_Check(entry.ptr())) throw refuse(class_name(entry));
  const TensorObject* given = tensor_object(entry);
  Tensor values = given != nullptr ? Tensor(given->read()) : tensor_from_python(entry, {}, device);
  if (!is_floating(values.dtype())) return values;
  // An empty list has no element to take an integer dtype from.
  if (given == nullptr && values.size() == 0) return tensor_from_python(entry, int64, device);
  throw refuse(dtype_name(values.dtype()));
}

enum class Access : std::uint8_t { read, write };

Subscript parse_subscript(nb::handle key, Device device, Access access) {
  Subscript subscript;
  const bool is_tuple = PyTuple_Check(key.ptr());
  const Py_ssize_t count = is_tuple ? PyTuple_GET_SIZE(key.ptr()) : 1;
  subscript.basic.reserve(count);
  Py_ssize_t last_pick = -1;
  for (Py_ssize_t position = 0; position < count; ++position) {
    PyObject* entry = is_tuple ? PyTuple_GET_ITEM(key.ptr(), position) : key.ptr();
    if (entry == Py_None) {
      subscript.basic.emplace_back(newaxis);
    } else if (entry == Py_Ellipsis) {
      subscript.basic.emplace_back(ellipsis);
    } else if (PySlice_Check(entry)) {
      subscript.basic.emplace_back(slice_from_python(entry));
    } else {
      if (last_pick >= 0 && last_pick != position - 1) subscript.adjacent = false;
      last_pick = position;
      // A read at a 0-d tensor stays on the device, and so does not wait for it.
      const bool stays_on_device = access == Access::read && tensor_object(entry) != nullptr;
      if (const std::optional<std::int64_t> integer = stays_on_device ? std::nullopt : integer_index(entry)) {
        subscript.basic.emplace_back(*integer);
        continue;
      }
      const Tensor values = array_index(entry, device);
      subscript.arrays.push_back({values, subscript.basic.size()});
      subscript.basic.insert(subscript.basic.end(), values.dtype() == bool_ ? values.ndim() : 1, Slice{});
    }
  }
  return subscript;
}

/// Reads at several arrays as one `take` from their axes merged.
Tensor gather(const Tensor& view, const Subscript& subscript) {
  Shape axes;
  for (const ArrayIndex& array : subscript.arrays) axes.push_back(subscript.axis_of(array, view));
  const int first = subscript.adjacent ? static_cast<int>(axes[0]) : 0;
  Shape together = axes;
  std::iota(together.begin(), together.end(), first);
  const Tensor moved = move_axes(view, axes, together);
  if (axes.size() == 1) return take(moved, subscript.arrays[0].values, first);

  Shape picked;
  for (const ArrayIndex& array : subscript.arrays) {
    try {
      picked = broadcast_shapes(picked, array.values.shape());
    } catch (const ValueError&) {
      throw IndexError("index: arrays of the shapes " + to_string(picked) + " and " +
                       to_string(array.values.shape()) + " do not broadcast together.");
    }
  }
  Shape merged = moved.shape();
  Tensor linear;
  for (const ArrayIndex& array : subscript.arrays) {
    const std::int64_t size = merged[linear.defined() ? first + 1 : first];
    // Each index is wrapped and checked against its own axis, so that it cannot run on into the next.
    const Tensor position = take(arange(size, int64, view.device()), array.values);
    if (linear.defined()) {
      merged[first] *= size;
      merged.erase(first + 1);
    }
    linear = linear.defined() ? linear * size + position : position;
  }
  return take(reshape(moved, merged), linear, first);
}

Tensor get_item(const Tensor& x, nb::handle key) {
  const Subscript subscript = parse_subscript(key, x.device(), Access::read);
  if (subscript.has_mask()) {
    raise(PyExc_NotImplementedError,
          "index: reading through a boolean mask is not supported. Use where, or index with integers.");
  }
  const ReleasedGil released;
  const Tensor view = slice(x, subscript.basic);
  return subscript.arrays.empty() ? view : gather(view, subscript);
}

/// `x[subscript.basic]` with `value` where the subscript's one mask is true.
Tensor masked(const Tensor& x, const Subscript& subscript, const Operand& value) {
  const Tensor view = slice(x, subscript.basic);
  const Tensor& mask = subscript.arrays[0].values;
  const int axis = subscript.axis_of(subscript.arrays[0], view);
  if (!std::equal(mask.shape().begin(), mask.shape().end(), view.shape().begin() + axis)) {
    throw IndexError("index: a mask of shape " + to_string(mask.shape()) + " does not match " +
                     to_string(view.shape()) + " at axis " + std::to_string(axis) + ".");
  }
  Shape aligned = mask.shape();
  while (aligned.size() < view.ndim() - axis) aligned.push_back(1);
  const Tensor fill = value.tensor() != nullptr ? astype(reshape(*value.tensor(), {}), x.dtype())
                                                : full({}, value.scalar(), x.dtype(), x.device());
  return where(reshape(mask, aligned), fill, view);
}

/// Whether only the statement being run refers to `object`, so that nothing could see a write to it.
bool is_temporary(nb::handle object) {
#if PY_VERSION_HEX >= 0x030E0000
  // From 3.14, loading a variable need not count as a reference.
  return PyUnstable_Object_IsUniqueReferencedTemporary(object.ptr()) != 0;
#else
  return Py_REFCNT(object.ptr()) == 1;
#endif
}

void set_item(nb::pointer_and_handle<TensorObject> self, nb::handle key, OperandLike source) {
  if (is_temporary(self.h)) {
    throw TypeError(
        "assignment: a view is a value of its own, so a write such as x[0][1] = 5 would be lost. "
        "Index once, as in x[0, 1] = 5.");
  }
  const Subscript subscript = parse_subscript(key, self.p->read().device(), Access::write);
  const OwnedOperand owned(source, self.h, self.p->read().dtype());
  const Operand value = owned.operand();
  if (subscript.arrays.empty()) {
    self.p->update([&](Tensor& x) { write_slice(x, subscript.basic, value); });
    return;
  }
  if (subscript.arrays.size() > 1 || !subscript.has_mask()) {
    raise(PyExc_NotImplementedError,
          "assignment: writing at integer arrays or several masks is not supported. Use slices or where.");
  }
  if (value.tensor() != nullptr && value.tensor()->size() != 1) {
    raise(PyExc_NotImplementedError, "assignment: a boolean mask takes one value, not the shape " +
                                         to_string(value.tensor()->shape()) + ". Use where.");
  }
  self.p->update([&](Tensor& x) {
    const Tensor written = masked(x, subscript, value);
    write_slice(x, subscript.basic, written);
  });
}

}  // namespace

void bind_indexing(nb::module_& module, TensorClass& tensor) {
  tensor
      .def("__getitem__", &get_item, "key"_a.none(),
           nb::sig("def __getitem__(self, key: object, /) -> Tensor"))
      .def("__setitem__", &set_item, "key"_a.none(), "value"_a,
           nb::sig("def __setitem__(self, key: object, value: raddle._types.Operand, /) -> None"));
  module.def(
      "take",
      [](const Tensor& x, const Tensor& indices, std::optional<int> axis) {
        return axis ? take(x, indices, *axis) : take(reshape(x, {x.size()}), indices);
      },
      "x"_a, "indices"_a, "axis"_a = nb::none(), without_gil,
      "Replaces `axis` with the axes of `indices`; with no axis, `x` is flattened.\n\nAn index out of range "
      "raises IndexError when the result is read.");
  module.def("take_along_axis", &take_along_axis, "x"_a, "indices"_a, "axis"_a = -1, without_gil,
             "Picks along `axis` with indices of the same rank; the other axes broadcast.");
}

}  // namespace raddle::python
