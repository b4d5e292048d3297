#include "raddle/capture.h"

#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace raddle::python {
namespace {

using Tensors = std::vector<Tensor>;
using Function = nb::typed<nb::callable, Tensors(Tensors)>;

/// Python's in-place operators change the objects that it is given, so their values are read back.
Tensors call_in_python(const Function& function, std::span<Tensor> arguments) {
  const nb::gil_scoped_acquire gil;
  nb::list objects;
  for (Tensor& x : arguments) objects.append(to_python(std::move(x)));
  auto results = nb::cast<Tensors>(function(objects));
  for (std::size_t i = 0; i < arguments.size(); ++i) arguments[i] = tensor_object(objects[i])->read();
  return results;
}

Tensors call(const Recordings& self, const Function& function, const nb::list& objects) {
  const auto arguments = nb::cast<Tensors>(objects);
  Recordings::Outcome outcome;
  {
    const ReleasedGil released;
    outcome = self.call([&](std::span<Tensor> given) { return call_in_python(function, given); }, arguments);
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (outcome.arguments[i].defined())
      tensor_object(objects[i])->update([&](Tensor& x) { assign(x, outcome.arguments[i]); });
  }
  return std::move(outcome.results);
}

}  // namespace

void bind_capture(nb::module_& module) {
  nb::class_<Recordings>(module, "_Recordings")
      .def(nb::init<>())
      .def("call", &call, "function"_a, "arguments"_a)
      .def_prop_ro("obstacle", &Recordings::obstacle);
  module.def("is_capturing", &is_capturing, "Whether this thread is inside a captured function.");
}

}  // namespace raddle::python
