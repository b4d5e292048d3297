#include "raddle/cast.h"

#include "bindings.h"

namespace raddle::python {

void bind_cast(nb::module_& module) {
  module.def("bitcast", &bitcast, "x"_a, dtype_argument(), without_gil,
             "The same bytes as another dtype, like NumPy's `view`.\n\nIf the sizes differ, the last axis "
             "grows or shrinks to hold the same bytes.");
}

}  // namespace raddle::python
