// Python's subscripts.

#include <vector>

#include "host_data.h"
#include "raddle/gather.h"
#include "raddle/manipulation.h"

namespace raddle::python {
namespace {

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
  if (is_integer(values.dtype()) || values.dtype() == bool_) return values;
  // An empty list has no element to take an integer dtype from.
  if (given == nullptr && values.size() == 0) return tensor_from_python(entry, int64, device);
  throw refuse(dtype_name(values.dtype()));
}

enum class Access : std::uint8_t { read, write };

AdvancedIndex parse_entry(PyObject* entry, Device device, Access access) {
  if (entry == Py_None) return newaxis;
  if (entry == Py_Ellipsis) return ellipsis;
  if (PySlice_Check(entry)) return slice_from_python(entry);
  // A read at a 0-d tensor stays on the device, and so does not wait for it.
  const TensorObject* tensor = tensor_object(entry);
  const bool stays_on_device =
      tensor != nullptr && (access == Access::read || tensor->read().dtype() == bool_);
  if (const std::optional<std::int64_t> integer = stays_on_device ? std::nullopt : integer_index(entry))
    return *integer;
  return array_index(entry, device);
}

std::vector<AdvancedIndex> parse_subscript(nb::handle key, Device device, Access access) {
  const bool is_tuple = PyTuple_Check(key.ptr());
  const Py_ssize_t count = is_tuple ? PyTuple_GET_SIZE(key.ptr()) : 1;
  std::vector<AdvancedIndex> subscript;
  subscript.reserve(count);
  for (Py_ssize_t position = 0; position < count; ++position)
    subscript.push_back(
        parse_entry(is_tuple ? PyTuple_GET_ITEM(key.ptr(), position) : key.ptr(), device, access));
  return subscript;
}

Tensor get_item(const Tensor& x, nb::handle key) {
  const std::vector<AdvancedIndex> subscript = parse_subscript(key, x.device(), Access::read);
  const ReleasedGil released;
  return index(x, subscript);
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
  const std::vector<AdvancedIndex> subscript = parse_subscript(key, self.p->read().device(), Access::write);
  const OwnedOperand owned(source, self.h, self.p->read().dtype());
  self.p->update([&](Tensor& x) { write_index(x, subscript, owned.operand()); });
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
