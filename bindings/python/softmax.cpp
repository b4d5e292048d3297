#include "raddle/softmax.h"

#include "bindings.h"

namespace raddle::python {

void bind_softmax(nb::module_& module) {
  module.def("softmax", &nn::softmax, "x"_a, "axis"_a = -1, without_gil,
             "`exp(x)`, scaled to sum to 1 along `axis`. A row that is all minus infinity gives NaN.");
  module.def("log_softmax", &nn::log_softmax, "x"_a, "axis"_a = -1, without_gil,
             "The logarithm of `softmax`, without its underflow.");
}

}  // namespace raddle::python
