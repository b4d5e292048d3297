#include "raddle/matmul.h"

#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace raddle::python {

void bind_matmul(nb::module_& module, nb::module_& nn) {
  module.def("matvec", &matvec, "matrices"_a, "vectors"_a, without_gil,
             "Multiplies matrices `[..., m, k]` by vectors `[..., k]`, whose leading axes broadcast.");
  module.def(
      "ragged_matmul", &ragged_matmul, "a"_a, "b"_a, "group_sizes"_a, without_gil,
      "Multiplies consecutive runs of the rows of `a`, each by its own matrix of `b`, `[groups, k, n]`.\n\n"
      "If the runs' lengths in `group_sizes` do not add up to the rows, reading the result raises "
      "IndexError.");
  module.def("grouped_matmul", &grouped_matmul, "a"_a, "b"_a, without_gil,
             "`matmul` of each pair from two lists, whatever their shapes.");
  nn.def(
      "linear",
      [](const Tensor& x, const Tensor& weight, const OptionalTensor& bias) {
        return raddle::nn::linear(x, weight, bias.value_or(Tensor()));
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), without_gil,
      "`x @ weight.T + bias`, with `weight` as `[outputs, inputs]`.");
}

}  // namespace raddle::python
