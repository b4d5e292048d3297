#pragma once

#include <string>
#include <vector>

#include "bindings.h"

namespace raddle::python {

/// The tensors of `*args`.
inline std::vector<Tensor> tensors_from_python(const std::string& operation, const nb::args& arguments) {
  std::vector<Tensor> tensors;
  tensors.reserve(arguments.size());
  for (const nb::handle argument : arguments) {
    const TensorObject* object = tensor_object(argument);
    if (object == nullptr) throw TypeError(operation + ": takes tensors, not " + class_name(argument) + ".");
    tensors.push_back(object->read());
  }
  return tensors;
}

}  // namespace raddle::python
