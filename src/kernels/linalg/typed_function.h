#pragma once

#include <array>
#include <string>

#include "core/format.h"
#include "runtime/shared_library.h"

namespace raddle::kernels {

/// A function that a library has once for each of float32, float64, complex64 and complex128, whose arguments
/// differ only in what they point to.
template <typename Result>
class TypedFunction {
 public:
  /// `pattern` has a place for the dtype's letter among `letters`, and one for the name.
  TypedFunction(const runtime::SharedLibrary& library, std::string_view pattern, std::string_view letters,
                std::string_view real_name, std::string_view complex_name = {}) {
    for (int i = 0; i < 4; ++i) {
      const std::string_view name = i < 2 || complex_name.empty() ? real_name : complex_name;
      library.bind(functions_[i], text(pattern, letters[i], name).c_str());
    }
  }

  template <typename... Arguments>
  Result operator()(DType dtype, Arguments... arguments) const {
    const int which = (is_complex(dtype) ? 2 : 0) + (real_dtype_of(dtype) == float64 ? 1 : 0);
    return reinterpret_cast<Result (*)(Arguments...)>(functions_[which])(arguments...);
  }

 private:
  std::array<void (*)(), 4> functions_ = {};
};

}  // namespace raddle::kernels
