#include "raddle/dtype_info.h"

#include <nanobind/stl/vector.h>

#include <algorithm>

#include "host_data.h"

namespace raddle::python {
namespace {

using Kind = std::variant<std::string, DType>;

std::optional<DType> dtype_in(nb::handle object) {
  if (const TensorObject* tensor = tensor_object(object)) return tensor->read().dtype();
  DType dtype = float32;
  return nb::try_cast(object, dtype, false) ? std::optional(dtype) : std::nullopt;
}

DType required_dtype(const std::string& operation, nb::handle object) {
  const std::optional<DType> dtype = dtype_in(object);
  if (!dtype) throw TypeError(operation + ": takes a tensor or a dtype, not " + class_name(object) + ".");
  return *dtype;
}

DType common_dtype(const nb::args& arguments) {
  std::optional<DType> common;
  std::vector<Scalar> numbers;
  for (const nb::handle argument : arguments) {
    if (const std::optional<DType> dtype = dtype_in(argument)) {
      common = result_type(common.value_or(*dtype), *dtype);
    } else if (const std::optional<Scalar> number = scalar_from_python(argument)) {
      numbers.push_back(*number);
    } else {
      throw TypeError("result_type: takes tensors, dtypes and numbers, not " + class_name(argument) + ".");
    }
  }
  if (!common) throw ValueError("result_type: needs at least one tensor or dtype.");
  for (const Scalar number : numbers) common = result_type(*common, number);
  return *common;
}

bool is_of_kind(DType dtype, const std::variant<std::string, DType, std::vector<Kind>>& kind) {
  if (const auto* name = std::get_if<std::string>(&kind)) return isdtype(dtype, *name);
  if (const auto* other = std::get_if<DType>(&kind)) return dtype == *other;
  const auto& kinds = std::get<std::vector<Kind>>(kind);
  return std::count_if(kinds.begin(), kinds.end(), [&](const Kind& each) {
           return std::visit([&](const auto& one) { return is_of_kind(dtype, one); }, each);
         }) > 0;
}

}  // namespace

void bind_dtype_info(nb::module_& module) {
  nb::class_<FloatInfo>(module, "FloatInfo", "What `finfo` gives.")
      .def_ro("bits", &FloatInfo::bits)
      .def_ro("eps", &FloatInfo::eps, "The distance from 1 to the next larger number.")
      .def_ro("max", &FloatInfo::max, "The largest finite number.")
      .def_ro("min", &FloatInfo::min, "The lowest finite number.")
      .def_ro("smallest_normal", &FloatInfo::smallest_normal)
      .def_ro("dtype", &FloatInfo::dtype)
      .def("__repr__",
           [](const FloatInfo& self) { return "raddle.finfo(raddle." + dtype_name(self.dtype) + ")"; });
  nb::class_<IntegerInfo>(module, "IntegerInfo", "What `iinfo` gives.")
      .def_ro("bits", &IntegerInfo::bits)
      .def_ro("max", &IntegerInfo::max)
      .def_ro("min", &IntegerInfo::min)
      .def_ro("dtype", &IntegerInfo::dtype)
      .def("__repr__",
           [](const IntegerInfo& self) { return "raddle.iinfo(raddle." + dtype_name(self.dtype) + ")"; });
  module.def(
      "finfo", [](nb::handle type) { return finfo(required_dtype("finfo", type)); },
      nb::sig("def finfo(type: DType | Tensor, /) -> FloatInfo"),
      "The limits of a float dtype, or of a complex one's parts.");
  module.def(
      "iinfo", [](nb::handle type) { return iinfo(required_dtype("iinfo", type)); },
      nb::sig("def iinfo(type: DType | Tensor, /) -> IntegerInfo"), "The limits of an integer dtype.");
  module.def(
      "can_cast",
      [](nb::handle from, nb::handle to) {
        return can_cast(required_dtype("can_cast", from), required_dtype("can_cast", to));
      },
      nb::sig("def can_cast(from_: DType | Tensor, to: DType, /) -> bool"),
      "Whether one dtype promotes to the other. Bool, integers and floats do not mix.");
  module.def(
      "isdtype", &is_of_kind, dtype_argument(), "kind"_a.noconvert(),
      "Whether `dtype` is this dtype, of this kind, or any of a tuple of them.\n\nThe kinds are 'bool', "
      "'signed integer', 'unsigned integer', 'integral', 'real floating', 'complex floating' and 'numeric'.");
  module.def(
      "result_type", &common_dtype,
      nb::sig("def result_type(*arrays_and_dtypes: Tensor | DType | bool | int | float | complex) -> DType"),
      "The dtype of an operation on these. An integer does not widen a float, nor a number a tensor.");
}

}  // namespace raddle::python
