#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "raddle/dtype.h"
#include "raddle/shape.h"

namespace raddle {

namespace detail {

std::string format_erased(std::string_view pattern, fmt::format_args arguments);

template <typename T>
const T& printable(const T& value) {
  return value;
}
inline std::string printable(const Shape& shape) { return to_string(shape); }
inline std::string_view printable(const DType& dtype) { return name_of(dtype); }

template <typename... Arguments>
std::string format_printable(std::string_view pattern, const Arguments&... arguments) {
  return format_erased(pattern, fmt::make_format_args(arguments...));
}

}  // namespace detail

/// fmt's `format`, which also prints shapes and dtypes. Only one source file compiles fmt's formatting code.
template <typename... Arguments>
std::string text(std::string_view pattern, const Arguments&... arguments) {
  return detail::format_printable(pattern, detail::printable(arguments)...);
}

}  // namespace raddle
