#include "raddle/embedding.h"

#include "bindings.h"

namespace raddle::python {

void bind_embedding(nb::module_& module) {
  module.def("embedding", &nn::embedding, "indices"_a, "weight"_a, without_gil,
             "The rows of `weight` at `indices`. A negative or too large index raises IndexError when the "
             "result is read.");
}

}  // namespace raddle::python
