#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "raddle/kernel_code.h"
#include "raddle/kernel_source.h"
#include "raddle/tensor.h"

// Operations of your own, written once for every runtime. docs/kernels.md is the tutorial.
//
// A body runs when its kernel is compiled: later than the call, perhaps on another thread, and perhaps
// several times. So it captures nothing, and uses no tensors. A mistake in it is thrown as KernelError by the
// result. Names are made of letters, digits and underscores.

namespace raddle::kernel {

namespace detail {
struct Definition;
}

struct Constant {
  std::string name;
  std::int64_t value = 0;
};

using Body = void (*)(const Code& code);

/// One way to run a kernel. Autotune times them all, and passes over one whose result differs from the
/// first's or that needs more than the device has.
struct Variant {
  std::string name;
  std::vector<Constant> constants = {};
  Body body = nullptr;  ///< In place of the kernel's own.
};

struct KernelOptions {
  std::vector<Variant> variants = {};  ///< With no tuning, the first that fits runs.
  /// The outputs start as zeros and take atomics. Nothing is then fused into them.
  bool accumulates = false;
};

struct CallOptions {
  std::vector<Scalar> scalars = {};
  std::vector<Constant> constants = {};
  /// Calls with the same key share a tuning result. Without one, those do whose sizes are about the same.
  std::optional<std::vector<std::int64_t>> tune_key = {};
  std::optional<Device> device = {};  ///< For a kernel with no inputs; otherwise it is theirs.
};

/// A kernel as an operation: it is queued, fused, tuned, cached and captured as the library's own are.
class RADDLE_API Kernel {
 public:
  Kernel(std::string_view name, Body body, const KernelOptions& options = {}, Where where = Where::here());

  Tensor operator()(const std::vector<Tensor>& inputs, const Shape& shape, DType dtype,
                    const CallOptions& options = {}) const;
  /// For several outputs.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const std::vector<OutputType>& outputs,
                          const CallOptions& options = {}) const;

 private:
  std::shared_ptr<const detail::Definition> definition_;
};

/// A matrix product whose factors you compute, on the library's own tiled and tensor-core kernels:
/// `result[i, j]` is the sum over `k` of `left(i, k) * right(j, k)`. Each function gets its `i` or `j` as the
/// row of `at`, and a run of `k` as its columns.
class RADDLE_API Product {
 public:
  using Factor = Value (*)(const Code& code, const At& at);

  Product(std::string_view name, Factor left, Factor right, Where where = Where::here());

  /// `k` runs up to `depth`. The factors are rounded to `dtype`, a float, which is also the result's.
  Tensor operator()(const std::vector<Tensor>& inputs, const Shape& shape, std::int64_t depth, DType dtype,
                    const CallOptions& options = {}) const;

 private:
  std::shared_ptr<const detail::Definition> definition_;
};

/// A function of single elements. It broadcasts, promotes and fuses into any kernel, as `+` does, and its
/// result is cast to the operands' dtype.
class RADDLE_API Elementwise {
 public:
  Elementwise(std::string_view name, Value (*body)(Value), Where where = Where::here());
  Elementwise(std::string_view name, Value (*body)(Value, Value), Where where = Where::here());
  Elementwise(std::string_view name, Value (*body)(Value, Value, Value), Where where = Where::here());

  Tensor operator()(const Operand& x) const { return apply({x}); }
  Tensor operator()(const Operand& a, const Operand& b) const { return apply({a, b}); }
  Tensor operator()(const Operand& a, const Operand& b, const Operand& c) const { return apply({a, b, c}); }

 private:
  struct Function;
  static const Function& define(std::string_view name, void (*body)(), int operands, Where where);
  Tensor apply(std::initializer_list<Operand> operands) const;

  const Function* function_;
};

/// In the checked mode, each `Kernel` and `Product` runs on copies of its tensors in the interpreter, which
/// reports an access out of bounds, a race in shared memory, a barrier that some threads miss, and a division
/// by zero. On the device `interpreter` they always do. Starts from `RADDLE_CHECKED`, or else is off.
RADDLE_API void set_checked(bool enabled);
RADDLE_API bool is_checked();

}  // namespace raddle::kernel
