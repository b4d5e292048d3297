#pragma once

// Python numbers, lists and arrays on their way into tensors.

#include "bindings.h"

namespace raddle::python {

/// Whether NumPy has the dtype only from ml_dtypes.
constexpr bool is_numpy_extension(DType dtype) {
  return dtype == bfloat16 || dtype == float8_e4m3fn || dtype == float8_e5m2;
}

/// The value of a Python or NumPy number; nothing for any other object.
std::optional<Scalar> scalar_from_python(nb::handle object);

/// A snapshot on `device` of a number, a nested sequence, an array, a buffer or a tensor.
Tensor tensor_from_python(nb::handle object, std::optional<DType> dtype, Device device);

/// A tensor over the memory of a DLPack capsule or producer.
Tensor import_dlpack(nb::handle source, bool constant);

/// A parameter that takes a number.
struct Number {
  nb::handle object;

  Scalar scalar() const;
};

/// A parameter that takes a tensor, a number, a list or a NumPy array.
struct OperandLike {
  nb::handle object;
};
bool is_operand(nb::handle object) noexcept;

/// An operand that no longer refers to Python, and so can be used without the GIL.
class OwnedOperand {
 public:
  /// A list or an array goes to the device of `partner`, if that is a tensor. It is cast to `dtype`.
  OwnedOperand(OperandLike source, nb::handle partner, std::optional<DType> dtype = {});

  Operand operand() const { return tensor_.defined() ? Operand(tensor_) : Operand(scalar_); }

 private:
  Tensor tensor_;
  Scalar scalar_ = 0;
};

}  // namespace raddle::python

namespace nanobind::detail {

template <>
struct type_caster<raddle::python::Number> {
  NB_TYPE_CASTER(raddle::python::Number, const_name("bool | int | float | complex"))

  bool from_python(handle source, std::uint32_t, cleanup_list*) noexcept {
    value.object = source;
    return !source.is_none();
  }
};

template <>
struct type_caster<raddle::python::OperandLike> {
  NB_TYPE_CASTER(raddle::python::OperandLike, const_name("raddle._types.Operand"))

  bool from_python(handle source, std::uint32_t, cleanup_list*) noexcept {
    value.object = source;
    return raddle::python::is_operand(source);
  }
};

}  // namespace nanobind::detail
