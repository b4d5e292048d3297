#include "raddle/complex.h"

#include "host_data.h"

namespace raddle::python {
namespace {

template <Tensor (*function)(const Operand&, const Operand&)>
Tensor from_operands(OperandLike a, OperandLike b) {
  const OwnedOperand first(a, b.object);
  const OwnedOperand second(b, a.object);
  const ReleasedGil released;
  return function(first.operand(), second.operand());
}

}  // namespace

void bind_complex(nb::module_& module) {
  module.def("make_complex", &from_operands<make_complex>, "real"_a, "imag"_a,
             "`real + imag * 1j`: complex128 if a part is float64, else complex64.");
  module.def("polar", &from_operands<polar>, "abs"_a, "angle"_a, "`abs * exp(angle * 1j)`.");
  module.def("real", &real, "x"_a, without_gil, "The real part.");
  module.def("imag", &imag, "x"_a, without_gil, "The imaginary part; 0 for a real tensor.");
  module.def("conj", &conj, "x"_a, without_gil, "The complex conjugate.");
  module.def("angle", &angle, "x"_a, without_gil, "The argument in radians, from -pi to pi.");
  module.def("view_as_real", &view_as_real, "x"_a, without_gil,
             "A view with a new last axis of 2, which holds the real and the imaginary part.");
  module.def("view_as_complex", &view_as_complex, "x"_a, without_gil,
             "The inverse of `view_as_real`. It copies only if the pairs are not side by side and aligned.");
}

}  // namespace raddle::python
