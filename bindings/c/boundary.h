#pragma once

// How arguments, results and errors cross between C and C++.

#include <array>
#include <memory>
#include <variant>

#include "raddle/c_api.h"
#include "raddle/raddle.h"

namespace raddle::c {

struct Network {
  Subscripts subscripts;
  EinsumPlanOptions options = {};
};
using Entries = std::vector<std::pair<std::string, std::variant<Tensor, quant::QuantizedTensor>>>;

}  // namespace raddle::c

struct raddle_tensor {
  raddle::Tensor value;
};
struct raddle_quantized {
  raddle::quant::QuantizedTensor value;
};
struct raddle_stream {
  raddle::Stream value;
};
struct raddle_file {
  raddle::c::Entries value;
};
struct raddle_network {
  raddle::c::Network value;
};
struct raddle_einsum_plan {
  raddle::EinsumPlan value;
};

namespace raddle::c {

std::string& last_error();
/// Keeps the message of the exception that is being handled.
raddle_status note_failure(const char* function) noexcept;

template <typename Work>
raddle_status guard(const char* function, const Work& work) noexcept {
  try {
    work();
    return RADDLE_OK;
  } catch (...) {
    return note_failure(function);
  }
}

[[noreturn]] void refuse_null();

template <typename T>
T& at(T* pointer) {
  if (pointer == nullptr) refuse_null();
  return *pointer;
}

template <typename Handle>
const auto& in(const Handle* handle) {
  return at(handle).value;
}
inline Tensor maybe(const raddle_tensor* handle) { return handle != nullptr ? handle->value : Tensor(); }

/// `out` may be where an argument came from, so it is written last.
template <typename Handle, typename Make>
raddle_status give(const char* function, Handle** out, const Make& make) noexcept {
  const raddle_status status = guard(function, [&] {
    Handle*& place = at(out);
    place = std::make_unique<Handle>(Handle{make()}).release();
  });
  if (status != RADDLE_OK && out != nullptr) *out = nullptr;
  return status;
}

template <std::size_t count, typename Make>
raddle_status give_all(const char* function, const std::array<raddle_tensor**, count>& outs,
                       const Make& make) noexcept {
  std::array<std::unique_ptr<raddle_tensor>, count> handles;
  const raddle_status status = guard(function, [&] {
    for (raddle_tensor** out : outs) at(out);
    const std::array<Tensor, count> results = make();
    for (std::size_t i = 0; i < count; ++i)
      handles[i] = std::make_unique<raddle_tensor>(raddle_tensor{results[i]});
  });
  for (std::size_t i = 0; i < count; ++i) {
    if (outs[i] != nullptr) *outs[i] = status == RADDLE_OK ? handles[i].release() : nullptr;
  }
  return status;
}

/// `index` itself, if it is below `count`. `what` is such as "a dtype".
std::size_t checked(std::int64_t index, std::size_t count, const char* what);
std::size_t checked_count(std::int64_t count);

template <typename Enum>
Enum choice(std::int32_t value, Enum last, const char* what) {
  return static_cast<Enum>(checked(value, static_cast<std::size_t>(last) + 1, what));
}

template <typename Number>
std::optional<Number> unless_negative(Number value) {
  return value < 0 ? std::nullopt : std::optional(value);
}

inline DType dtype_from(raddle_dtype dtype) { return choice(dtype, complex128, "a dtype"); }
inline Device device_from(const char* name) { return name != nullptr ? Device(name) : Device(); }
inline std::string text_from(const char* text) { return &at(text); }
inline Scalar number(double real, double imaginary) {
  return imaginary != 0 ? Scalar::complex(real, imaginary) : Scalar(real);
}
Shape shape_from(const std::int64_t* sizes, int count);
Axes axes_from(const std::int64_t* axes, int count);
std::vector<Tensor> tensors_from(const raddle_tensor* const* handles, std::int64_t count);

}  // namespace raddle::c

// Each defines a function, and takes a semicolon.
#define RADDLE_C_UNARY(symbol, function)                              \
  raddle_status symbol(const raddle_tensor* x, raddle_tensor** out) { \
    return give(__func__, out, [&] { return function(in(x)); });      \
  }                                                                   \
  static_assert(true)
#define RADDLE_C_BINARY(symbol, function)                                                     \
  raddle_status symbol(const raddle_tensor* a, const raddle_tensor* b, raddle_tensor** out) { \
    return give(__func__, out, [&] { return function(in(a), in(b)); });                       \
  }                                                                                           \
  static_assert(true)
#define RADDLE_C_ALONG(symbol, function)                                            \
  raddle_status symbol(const raddle_tensor* x, int32_t axis, raddle_tensor** out) { \
    return give(__func__, out, [&] { return function(in(x), axis); });              \
  }                                                                                 \
  static_assert(true)
#define RADDLE_C_REDUCTION(symbol, function)                                                              \
  raddle_status symbol(const raddle_tensor* x, const int64_t* axes, int32_t count, int32_t keepdims,      \
                       raddle_tensor** out) {                                                             \
    return give(__func__, out, [&] { return function(in(x), axes_from(axes, count), {keepdims != 0}); }); \
  }                                                                                                       \
  static_assert(true)
