#pragma once

#include <string>
#include <string_view>

#include "io/stored_tensor.h"

namespace raddle::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Checks the bytes of an npy file. `source` names it in errors.
StoredTensor read_npy(std::string_view source, std::string_view bytes);

/// What comes before row-major elements: a multiple of 64 bytes. Throws TypeError if NumPy lacks the dtype.
std::string npy_header(const Shape& shape, DType dtype);

}  // namespace raddle::io
