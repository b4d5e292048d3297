// asarray, and the ways back from a tensor to Python's and NumPy's values.

#include "host_data.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

#include <nanobind/stl/complex.h>

#include <complex>
#include <vector>

namespace raddle::python {
namespace {

Tensor as_tensor(nb::handle object, std::optional<DType> dtype, const std::optional<DeviceLike>& device,
                 std::optional<bool> make_copy) {
  const TensorObject* given = tensor_object(object);
  if (given == nullptr) {
    if (make_copy == false)
      throw ValueError("asarray: always takes a snapshot. Use from_dlpack to share memory.");
    return tensor_from_python(object, dtype, resolve(device));
  }
  Tensor source = given->read();
  const Device target = device ? resolve(device) : source.device();
  if (target != source.device() || dtype.value_or(source.dtype()) != source.dtype()) {
    if (make_copy == false)
      throw ValueError("asarray: another dtype or device needs a copy, but copy=False.");
    return tensor_from_python(object, dtype, target);
  }
  const ReleasedGil released;
  return make_copy == true ? copy(source) : source;
}

template <typename T>
nb::object nest(const Shape& shape, int axis, const std::vector<T>& values, std::size_t& next) {
  if (axis == shape.size()) return nb::cast(static_cast<T>(values[next++]));
  nb::list items;
  for (std::int64_t i = 0; i < shape[axis]; ++i) items.append(nest(shape, axis + 1, values, next));
  return {std::move(items)};
}

template <typename T>
nb::object nested_values(const Tensor& x, const Shape& shape) {
  std::vector<T> values;
  {
    const ReleasedGil released;
    values = x.to_vector<T>();
  }
  std::size_t next = 0;
  return nest(shape, 0, values, next);
}

nb::object to_list(const Tensor& x, const Shape& shape) {
  switch (kind_of(x.dtype())) {
    case DTypeKind::boolean: return nested_values<bool>(x, shape);
    case DTypeKind::signed_integer: return nested_values<std::int64_t>(x, shape);
    case DTypeKind::unsigned_integer: return nested_values<std::uint64_t>(x, shape);
    case DTypeKind::complex: return nested_values<std::complex<double>>(x, shape);
    case DTypeKind::floating: break;
  }
  return nested_values<double>(x, shape);
}

nb::object only_element(const char* operation, const Tensor& x) {
  if (x.size() != 1) {
    throw ValueError(std::string(operation) + ": needs exactly one element, not the shape " +
                     to_string(x.shape()) + ". Index the tensor, or reduce it with any, all or sum.");
  }
  return to_list(x, {});
}

/// NumPy gets these dtypes from ml_dtypes. Without that package the values are widened, exactly.
std::optional<nb::object> numpy_extension(DType dtype) {
  try {
    return nb::module_::import_("ml_dtypes").attr(dtype_name(dtype).c_str());
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError)) throw;
    return std::nullopt;
  }
}

nb::object to_numpy(const Tensor& x, nb::handle numpy_dtype, std::optional<bool> make_copy) {
  if (make_copy == false) {
    throw ValueError("numpy.asarray: always copies a tensor. Use numpy.from_dlpack to share memory.");
  }
  const std::optional<nb::object> extension =
      is_numpy_extension(x.dtype()) ? numpy_extension(x.dtype()) : std::nullopt;
  const DType dtype = is_numpy_extension(x.dtype()) && !extension ? float32 : x.dtype();
  nb::object array = nb::module_::import_("numpy").attr("empty")(
      to_python(x.shape()), extension ? *extension : nb::cast(dtype_name(dtype)));
  const auto address = nb::cast<std::uintptr_t>(array.attr("__array_interface__")["data"][0]);
  {
    const ReleasedGil released;
    x.copy_to_host(reinterpret_cast<void*>(address), dtype);
  }
  return numpy_dtype.is_none() ? array : array.attr("astype")(numpy_dtype, "copy"_a = false);
}

}  // namespace

void bind_host_data(nb::module_& module, TensorClass& tensor) {
  module.def("asarray", &as_tensor, "obj"_a, dtype_argument() = nb::none(), "device"_a = nb::none(),
             nb::kw_only(), "copy"_a = nb::none(),
             "A snapshot of a number, a nested list, an array or a buffer.\n\nPython floats give float32, "
             "complex numbers give complex64, ints give int64, and arrays keep their dtype. A tensor stays "
             "on its device; all else goes to "
             "the default one.");

  // Makes NumPy's operators give way to the reflected ones here.
  tensor.attr("__array_priority__") = 1000;
  tensor
      .def("__array__", &to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none(),
           nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> typing.Any"))
      .def(
          "tolist", [](const Tensor& self) { return to_list(self, self.shape()); },
          nb::sig("def tolist(self) -> typing.Any"), "Waits for the values and returns them as nested lists.")
      .def(
          "item", [](const Tensor& self) { return only_element("item", self); },
          nb::sig("def item(self) -> typing.Any"),
          "Waits for the only element and returns it as a Python number.")
      .def("__bool__", [](const Tensor& self) { return nb::bool_(only_element("bool", self)); })
      .def("__float__", [](const Tensor& self) { return nb::float_(only_element("float", self)); })
      .def("__complex__",
           [](const Tensor& self) { return nb::cast<std::complex<double>>(only_element("complex", self)); })
      .def("__int__", [](const Tensor& self) { return nb::int_(only_element("int", self)); })
      .def("__index__",
           [](const Tensor& self) {
             if (self.ndim() != 0 || !is_integer(self.dtype())) {
               throw TypeError("index: needs a 0-d integer tensor, not " + dtype_name(self.dtype()) + " " +
                               to_string(self.shape()) + ".");
             }
             return nb::int_(only_element("index", self));
           })
      .def("__format__", [](const Tensor& self, const nb::str& specification) {
        if (nb::len(specification) == 0) return nb::str(to_python(self));
        return nb::str(only_element("format", self).attr("__format__")(specification));
      });
}

}  // namespace raddle::python
