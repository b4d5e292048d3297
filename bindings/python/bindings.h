#pragma once

// What every binding file shares: how tensors, shapes and devices cross into C++.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>

#include <optional>
#include <string>
#include <variant>

#include "gil.h"
#include "raddle/error.h"
#include "raddle/tensor.h"

namespace raddle::python {

namespace nb = nanobind;
using nb::literals::operator""_a;

/// A Python `Tensor`. Assignment and in-place operators change it, so a function that takes a `Tensor` gets a
/// copy of the handle, made under the GIL.
using TensorObject = Guarded<Tensor>;
using TensorClass = nb::class_<TensorObject>;

/// A tensor that may be `None`.
using OptionalTensor = std::optional<Tensor>;

/// Null unless `object` is a `Tensor`.
TensorObject* tensor_object(nb::handle object) noexcept;
nb::object to_python(Tensor tensor);

/// Without `noconvert`, an integer would pass for a dtype, and `zeros(2, 3)` would make two of them.
inline auto dtype_argument() { return "dtype"_a.noconvert(); }

/// The string comes first because a default `Device` starts the default device.
using DeviceLike = std::variant<std::string, Device>;
/// With no choice, the default device.
Device resolve(const std::optional<DeviceLike>& device);

bool shape_from_python(nb::handle source, Shape& shape) noexcept;
nb::tuple to_python(const Shape& shape);

inline Axes to_axes(const std::optional<Shape>& axes) {
  return axes ? Axes(std::span<const std::int64_t>(axes->data(), axes->size())) : Axes();
}
inline std::string dtype_name(DType dtype) { return std::string(name_of(dtype)); }
inline std::string class_name(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

/// `moveaxis` for several axes at once.
Tensor move_axes(const Tensor& x, const Shape& source, const Shape& destination);

[[noreturn]] void raise(PyObject* type, const std::string& message);

}  // namespace raddle::python

namespace nanobind::detail {

template <>
struct type_caster<raddle::Tensor> {
  NB_TYPE_CASTER(raddle::Tensor, const_name<raddle::python::TensorObject>())

  bool from_python(handle source, std::uint32_t, cleanup_list*) noexcept {
    const raddle::python::TensorObject* object = raddle::python::tensor_object(source);
    if (object != nullptr) value = object->read();
    return object != nullptr;
  }
  static handle from_cpp(raddle::Tensor tensor, rv_policy, cleanup_list*) noexcept {
    try {
      return raddle::python::to_python(std::move(tensor)).release();
    } catch (...) {
      return PyErr_NoMemory();
    }
  }
};

template <>
struct type_caster<raddle::Shape> {
  NB_TYPE_CASTER(raddle::Shape, io_name("int | collections.abc.Sequence[int]", "tuple[int, ...]"))

  bool from_python(handle source, std::uint32_t, cleanup_list*) noexcept {
    return raddle::python::shape_from_python(source, value);
  }
  static handle from_cpp(const raddle::Shape& shape, rv_policy, cleanup_list*) noexcept {
    try {
      return raddle::python::to_python(shape).release();
    } catch (...) {
      return PyErr_NoMemory();
    }
  }
};

}  // namespace nanobind::detail
