// The Tensor class: its properties and Python's protocols.

#include <algorithm>
#include <array>
#include <string_view>

#include "bindings.h"
#include "raddle/manipulation.h"

namespace raddle::python {
namespace {

constexpr const char* array_api_version = "2024.12";

/// Cached because every operand is compared with it.
PyTypeObject* tensor_type = nullptr;

bool append_size(PyObject* item, Shape& shape) {
  const Py_ssize_t size = PyBool_Check(item) ? -1 : PyNumber_AsSsize_t(item, PyExc_OverflowError);
  if (size == -1 && (PyBool_Check(item) || PyErr_Occurred() != nullptr)) {
    PyErr_Clear();
    return false;
  }
  shape.push_back(size);
  return true;
}

Tensor transpose(const Tensor& x) {
  if (x.ndim() != 2) {
    throw ValueError("T: needs 2 axes, not the shape " + to_string(x.shape()) + ". Use mT or permute_dims.");
  }
  return matrix_transpose(x);
}

std::int64_t length(const Tensor& x) {
  if (x.ndim() == 0) throw TypeError("len: a 0-d tensor has no length and cannot be iterated over.");
  return x.shape(0);
}

nb::module_ array_namespace(const TensorObject& /*self*/, const std::optional<std::string>& version) {
  // Each revision of the standard takes the programs of the earlier ones.
  constexpr std::array<std::string_view, 4> known = {"2021.12", "2022.12", "2023.12", array_api_version};
  if (version && std::find(known.begin(), known.end(), *version) == known.end()) {
    throw ValueError("__array_namespace__: version '" + *version + "' is not supported. Use " +
                     array_api_version + ".");
  }
  return nb::module_::import_("raddle");
}

Tensor moved(const Tensor& x, const DeviceLike& device, nb::handle stream) {
  if (!stream.is_none()) throw ValueError("to_device: takes no stream. Call it inside `with stream:`.");
  const ReleasedGil released;
  return x.to_device(resolve(device));
}

}  // namespace

TensorObject* tensor_object(nb::handle object) noexcept {
  if (Py_TYPE(object.ptr()) != tensor_type || !nb::inst_ready(object)) return nullptr;
  return nb::inst_ptr<TensorObject>(object);
}

nb::object to_python(Tensor tensor) {
  nb::object object = nb::inst_alloc(tensor_type);
  new (nb::inst_ptr<TensorObject>(object)) TensorObject(std::move(tensor));
  nb::inst_mark_ready(object);
  return object;
}

bool shape_from_python(nb::handle source, Shape& shape) noexcept {
  shape.clear();
  PyObject* object = source.ptr();
  if (!PyTuple_Check(object) && !PyList_Check(object)) {
    if (append_size(object, shape)) return true;
    if (PySequence_Check(object) == 0 || PyUnicode_Check(object)) return false;
  }
  const nb::object sizes = nb::steal(PySequence_Tuple(object));
  if (!sizes.is_valid()) {
    PyErr_Clear();
    return false;
  }
  for (Py_ssize_t axis = 0; axis < PyTuple_GET_SIZE(sizes.ptr()); ++axis) {
    if (!append_size(PyTuple_GET_ITEM(sizes.ptr(), axis), shape)) return false;
  }
  return true;
}

nb::tuple to_python(const Shape& shape) {
  auto sizes = nb::steal<nb::tuple>(PyTuple_New(shape.size()));
  if (!sizes.is_valid()) throw nb::python_error();
  for (int axis = 0; axis < shape.size(); ++axis) {
    PyTuple_SET_ITEM(sizes.ptr(), axis, nb::int_(shape[axis]).release().ptr());
  }
  return sizes;
}

TensorClass bind_tensor(nb::module_& module) {
  TensorClass tensor(module, "Tensor", nb::is_final(), nb::is_weak_referenceable(),
                     "An n-dimensional array on one device.\n\nA tensor is a value: a write to a view never "
                     "changes its base. Operations are queued, and run when a result is read or at `eval`.");
  tensor_type = reinterpret_cast<PyTypeObject*>(tensor.ptr());

  tensor.def_prop_ro("shape", [](const TensorObject& self) { return self.read().shape(); })
      .def_prop_ro("ndim", [](const TensorObject& self) { return self.read().ndim(); })
      .def_prop_ro("dtype", [](const TensorObject& self) { return self.read().dtype(); })
      .def_prop_ro("device", [](const TensorObject& self) { return self.read().device(); })
      .def_prop_ro(
          "size", [](const TensorObject& self) { return self.read().size(); }, "The number of elements.")
      .def_prop_ro(
          "strides", [](const TensorObject& self) { return self.read().strides(); },
          "The distance between neighbours along each axis, in elements.")
      .def_prop_ro("T", &transpose, "The transpose of a matrix.")
      .def_prop_ro("mT", &matrix_transpose, "The view with the last two axes swapped.")
      .def(
          "is_contiguous", [](const TensorObject& self) { return self.read().is_contiguous(); },
          "Whether the elements lie in row-major order with no gaps.")
      .def("to_device", &moved, "device"_a, "stream"_a = nb::none(),
           "The same values on `device`. Shares memory if it is there already.")
      .def("__array_namespace__", &array_namespace, nb::kw_only(), "api_version"_a = nb::none(),
           nb::sig("def __array_namespace__(self, *, api_version: str | None = None) -> typing.Any"),
           "The module `raddle`, for code that is written to the Array API standard.")
      .def("__len__", &length)
      .def(
          "__iter__",
          [](const Tensor& self) {
            length(self);
            return nb::steal(PySeqIter_New(to_python(self).ptr()));
          },
          nb::sig("def __iter__(self) -> collections.abc.Iterator[Tensor]"))
      .def(
          "__repr__", [](const Tensor& self) { return to_string(self); }, without_gil)
      .def("__copy__", &copy, without_gil)
      .def(
          "__deepcopy__", [](const Tensor& self, nb::handle) { return copy(self); }, "memo"_a, without_gil);

  module.attr("__array_api_version__") = array_api_version;
  return tensor;
}

}  // namespace raddle::python
