// Reads Python numbers, nested sequences and buffers.

#include <algorithm>
#include <bit>
#include <complex>
#include <cstring>
#include <limits>
#include <vector>

#include "host_data.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/memory.h"

namespace raddle::python {
namespace {

bool is_sequence(PyObject* object) {
  return PyList_Check(object) || PyTuple_Check(object) || PyRange_Check(object);
}

bool is_python_number(PyObject* object) {
  return PyLong_Check(object) || PyFloat_Check(object) || PyComplex_Check(object);
}

bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

bool holds_complex(nb::handle object, int depth = 0) {
  if (!is_sequence(object.ptr()) || depth == max_rank) return PyComplex_Check(object.ptr());
  const nb::tuple items(object);
  return std::any_of(items.begin(), items.end(),
                     [depth](nb::handle item) { return holds_complex(item, depth + 1); });
}

/// An integer past 64 bits becomes a float, as it does beside one in Python.
Scalar integer_from_python(PyObject* object) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return value;
  const unsigned long long large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  const double rounded = PyLong_AsDouble(object);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return rounded;
}

void require_exact_integer(nb::handle object, Scalar value, std::optional<DType> dtype) {
  if (value.kind() == DTypeKind::floating && PyLong_Check(object.ptr()) && !(dtype && is_inexact(*dtype))) {
    throw ValueError("asarray: an integer needs more than 64 bits. Convert it to a float first.");
  }
}

bool fits(Scalar value, DType dtype) {
  const int bits = 8 * size_of(dtype) - (kind_of(dtype) == DTypeKind::signed_integer ? 1 : 0);
  const std::uint64_t largest = std::numeric_limits<std::uint64_t>::max() >> (64 - bits);
  const auto pattern = value.as<std::uint64_t>();
  if (value.kind() != DTypeKind::signed_integer || value.as<std::int64_t>() >= 0) return pattern <= largest;
  return kind_of(dtype) == DTypeKind::signed_integer && ~pattern <= largest;
}

/// Where host data of any dtype can wait to be converted for `device`.
Device staging_for(Device device) { return device.supports(float64) ? device : Device::cpu(); }

/// Casts before the move if the tensor could not make it as it is.
Tensor convert(const Tensor& x, DType dtype, Device device) {
  if (dtype == x.dtype()) return x.to_device(device);
  return device.supports(x.dtype()) ? astype(x.to_device(device), dtype) : astype(x, dtype).to_device(device);
}

/// The numbers of a nested sequence, in row-major order.
class NestedNumbers {
 public:
  explicit NestedNumbers(std::optional<DType> dtype) : dtype_(dtype) {}

  /// False if a leaf is not a number.
  bool collect(nb::handle object, int depth = 0) {
    if (!is_sequence(object.ptr())) {
      const std::optional<Scalar> value = scalar_from_python(object);
      if (!value) return false;
      require_exact_integer(object, *value, dtype_);
      require_regular(depth == shape_.size());
      values_.push_back(*value);
      return true;
    }
    if (depth == max_rank) throw ValueError("asarray: the sequence is nested more than 64 deep.");
    const nb::tuple items(object);
    const auto count = static_cast<std::int64_t>(items.size());
    if (depth == shape_.size() && !rank_is_known()) shape_.push_back(count);
    require_regular(depth < shape_.size() && shape_[depth] == count);
    for (const nb::handle item : items) {
      if (!collect(item, depth + 1)) return false;
    }
    return true;
  }

  Tensor to_tensor(Device device) const {
    const DType dtype = dtype_.value_or(inferred_dtype());
    if (dtype == bool_) return upload<std::uint8_t, bool>(dtype, device);
    if (dtype == complex64) return upload<std::complex<float>>(dtype, device);
    if (dtype == complex128) return upload<std::complex<double>>(dtype, device);
    if (has(DTypeKind::complex))
      throw TypeError("asarray: a complex number does not fit in " + dtype_name(dtype) +
                      ". Choose a complex dtype.");
    if (dtype == float32) return upload<float>(dtype, device);
    if (dtype == float64) return upload<double>(dtype, device);
    // The library rounds to 8 and 16 bits by way of float32, and saturates floats to integers.
    if (is_floating(dtype)) return astype(upload<float>(float32, device), dtype);
    if (has(DTypeKind::floating)) return convert(upload<double>(float64, staging_for(device)), dtype, device);
    for (const Scalar value : values_) {
      if (fits(value, dtype)) continue;
      const bool is_signed = value.kind() == DTypeKind::signed_integer;
      throw ValueError(
          "asarray: " +
          (is_signed ? std::to_string(value.as<std::int64_t>()) : std::to_string(value.as<std::uint64_t>())) +
          " does not fit in " + dtype_name(dtype) + ". Choose a wider dtype.");
    }
    switch (size_of(dtype)) {
      case 1: return upload<std::uint8_t>(dtype, device);
      case 2: return upload<std::uint16_t>(dtype, device);
      case 4: return upload<std::uint32_t>(dtype, device);
      default: return upload<std::uint64_t>(dtype, device);
    }
  }

 private:
  bool rank_is_known() const { return !values_.empty() || (!shape_.empty() && shape_.back() == 0); }

  static void require_regular(bool regular) {
    if (!regular) throw ValueError("asarray: the nested sequences differ in length or depth.");
  }

  bool has(DTypeKind kind) const {
    return std::any_of(values_.begin(), values_.end(), [kind](Scalar value) { return value.kind() == kind; });
  }

  DType inferred_dtype() const {
    if (has(DTypeKind::complex)) return complex64;
    if (values_.empty() || has(DTypeKind::floating)) return float32;
    if (has(DTypeKind::unsigned_integer)) return uint64;
    return has(DTypeKind::signed_integer) ? int64 : bool_;
  }

  template <typename Stored, typename Converted = Stored>
  Tensor upload(DType dtype, Device device) const {
    std::vector<Stored> stored(values_.size());
    std::transform(values_.begin(), values_.end(), stored.begin(),
                   [](Scalar value) { return value.as<Converted>(); });
    return asarray(stored.data(), shape_, dtype, device);
  }

  std::optional<DType> dtype_;
  Shape shape_;
  std::vector<Scalar> values_;
};

Tensor from_nested(nb::handle object, std::optional<DType> dtype, Device device) {
  NestedNumbers numbers(dtype);
  if (numbers.collect(object)) {
    const ReleasedGil released;
    return numbers.to_tensor(device);
  }
  if (Py_EnterRecursiveCall(" in asarray") != 0) throw nb::python_error();
  const std::shared_ptr<void> leave(nullptr, [](void*) { Py_LeaveRecursiveCall(); });
  std::vector<Tensor> parts;
  for (const nb::handle item : nb::tuple(object)) parts.push_back(tensor_from_python(item, dtype, device));
  const ReleasedGil released;
  return stack(parts);
}

class BufferView {
 public:
  explicit BufferView(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_FULL_RO) != 0) throw nb::python_error();
  }
  BufferView(const BufferView&) = delete;
  BufferView& operator=(const BufferView&) = delete;
  ~BufferView() { PyBuffer_Release(&view_); }

  Py_buffer* get() { return &view_; }

 private:
  Py_buffer view_{};
};

/// The dtype of a `struct` module format with no byte-order mark.
DType dtype_of_format(std::string_view format, Py_ssize_t item_size) {
  const auto is_one_of = [format](std::string_view letters) {
    return format.size() == 1 && letters.find(format[0]) != std::string_view::npos;
  };
  if (format == "Zf" || format == "Zd") return format == "Zf" ? complex64 : complex128;
  for (const DTypeInfo& info : dtype_table) {
    if (is_complex(info.dtype)) continue;
    const char* letters = info.kind == DTypeKind::boolean          ? "?"
                          : info.kind == DTypeKind::signed_integer ? "bhilqn"
                          : info.kind == DTypeKind::floating       ? "efd"
                                                                   : "BHILQN";
    if (info.size == item_size && is_one_of(letters)) return info.dtype;
  }
  throw TypeError("asarray: no dtype has the buffer format '" + std::string(format) +
                  "'. Convert the data to a number or boolean type first.");
}

Tensor from_buffer(nb::handle object, std::optional<DType> stored_as, Device device) {
  BufferView buffer(object);
  Py_buffer* view = buffer.get();
  std::string_view format = view->format != nullptr ? view->format : "B";
  constexpr bool little_endian = std::endian::native == std::endian::little;
  const bool swapped =
      little_endian ? format.starts_with('>') || format.starts_with('!') : format.starts_with('<');
  format.remove_prefix(std::min(format.find_first_not_of("@=<>!^"), format.size()));
  const DType dtype = stored_as ? *stored_as : dtype_of_format(format, view->itemsize);
  Shape shape;
  for (int axis = 0; axis < view->ndim; ++axis) shape.push_back(view->shape[axis]);

  const void* data = view->buf;
  std::vector<char> packed;
  if (view->len > 0 && (swapped || PyBuffer_IsContiguous(view, 'C') == 0)) {
    packed.resize(view->len);
    if (PyBuffer_ToContiguous(packed.data(), view, view->len, 'C') != 0) throw nb::python_error();
    const int size = size_of(real_dtype_of(dtype));
    for (auto item = packed.begin(); swapped && item != packed.end(); item += size)
      std::reverse(item, item + size);
    data = packed.data();
  }
  const ReleasedGil released;
  return asarray(data, shape, dtype, device);
}

Tensor from_numpy(nb::object array, Device device) {
  // NumPy packs a strided array much faster than the buffer protocol does.
  if (!nb::cast<bool>(array.attr("flags").attr("c_contiguous"))) array = array.attr("copy")();
  const nb::object dtype = array.attr("dtype");
  const auto kind = nb::cast<std::string>(dtype.attr("kind"));
  constexpr int from_another_package = 2;
  if (kind.find_first_of("biufc") == 0 && nb::cast<int>(dtype.attr("isbuiltin")) != from_another_package) {
    return from_buffer(array, {}, device);
  }
  const auto name = nb::cast<std::string>(dtype.attr("name"));
  for (const DTypeInfo& info : dtype_table) {
    // The buffer protocol has no formats for these.
    if (info.name == name && is_numpy_extension(info.dtype))
      return from_buffer(array.attr("view")(info.size == 1 ? "uint8" : "uint16"), info.dtype, device);
  }
  throw TypeError("asarray: Raddle has no dtype " + name + ". Convert the array first.");
}

Tensor from_array(nb::handle object, Device device) {
  const bool is_buffer = PyObject_CheckBuffer(object.ptr()) != 0;
  if (!is_buffer && nb::hasattr(object, "__dlpack__")) {
    const Tensor borrowed = import_dlpack(object, false);
    const ReleasedGil released;
    return borrowed.device() == device ? copy(borrowed) : borrowed.to_device(device);
  }
  if (nb::hasattr(object, "__array__")) return from_numpy(object.attr("__array__")(), device);
  if (is_buffer) return from_buffer(object, {}, device);
  throw TypeError("asarray: takes numbers, nested lists, arrays, buffers and tensors, not " +
                  class_name(object) + ".");
}

}  // namespace

std::optional<Scalar> scalar_from_python(nb::handle object) {
  PyObject* number = object.ptr();
  if (PyFloat_Check(number)) return PyFloat_AS_DOUBLE(number);
  if (PyBool_Check(number)) return number == Py_True;
  if (PyLong_Check(number)) return integer_from_python(number);
  if (PyComplex_Check(number))
    return Scalar::complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
  // NumPy's scalars differ from its arrays in having no length.
  if (!nb::hasattr(object, "__array_interface__") || nb::hasattr(object, "__len__")) return std::nullopt;
  const nb::object item = object.attr("item")();
  return is_python_number(item.ptr()) ? scalar_from_python(item) : std::nullopt;
}

Tensor tensor_from_python(nb::handle object, std::optional<DType> dtype, Device device) {
  // numpy.float64 derives from float, and keeps its dtype.
  const bool is_number = is_python_number(object.ptr()) && PyObject_CheckBuffer(object.ptr()) == 0;
  if (is_number || is_sequence(object.ptr())) return from_nested(object, dtype, device);
  const TensorObject* given = tensor_object(object);
  const Tensor tensor =
      given != nullptr ? Tensor(given->read()) : from_array(object, dtype ? staging_for(device) : device);
  const ReleasedGil released;
  return convert(tensor, dtype.value_or(tensor.dtype()), device);
}

Scalar Number::scalar() const {
  if (const std::optional<Scalar> value = scalar_from_python(object)) return *value;
  throw TypeError("expected a bool, an int, a float or a complex, not " + class_name(object) + ".");
}

bool is_operand(nb::handle object) noexcept {
  return tensor_object(object) != nullptr || is_python_number(object.ptr()) || is_sequence(object.ptr()) ||
         nb::hasattr(object, "__array_interface__");
}

OwnedOperand::OwnedOperand(OperandLike source, nb::handle partner, std::optional<DType> dtype) {
  if (const TensorObject* given = tensor_object(source.object)) {
    tensor_ = given->read();
    return;
  }
  const TensorObject* other = tensor_object(partner);
  if (const std::optional<Scalar> number = scalar_from_python(source.object)) {
    if (other != nullptr) require_exact_integer(source.object, *number, other->read().dtype());
    scalar_ = *number;
  } else {
    // A list's floats are Python numbers too: they neither widen a tensor nor lose bits beside a float64.
    if (other != nullptr && is_sequence(source.object.ptr()) && is_inexact(other->read().dtype())) {
      dtype = holds_complex(source.object) ? complex_dtype_of(other->read().dtype()) : other->read().dtype();
    }
    tensor_ = tensor_from_python(source.object, dtype, other != nullptr ? other->read().device() : Device());
  }
}

}  // namespace raddle::python
