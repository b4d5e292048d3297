// The operations that callers write in the kernel language.

#include <algorithm>
#include <map>
#include <mutex>

#include "core/observers.h"
#include "core/settings.h"
#include "kernels/custom/call.h"
#include "lang/public_values.h"
#include "ops/custom_calls.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"

namespace raddle::kernel {
namespace {

using detail::Access;
using detail::Call;
using detail::Definition;
using fusion::OperationScope;
using kernels::View;
using AnyFunction = void (*)();

/// Bound a launch's arguments.
constexpr std::size_t most_tensors = 16;
constexpr std::size_t most_scalars = 32;
constexpr int most_axes = 16;

/// Tells apart the functions that share a name. Unlike an address, it is the same in the program's next run.
template <typename Function>
std::ptrdiff_t ordinal_of(std::string_view name, Function* function) {
  struct Table {
    std::mutex mutex;
    std::map<std::string, std::vector<Function*>, std::less<>> by_name;
  };
  static auto* table = new Table;
  if (function == nullptr) fail<ValueError>("{}: its body is null.", name);
  const std::lock_guard lock(table->mutex);
  std::vector<Function*>& known = table->by_name[std::string(name)];
  const std::ptrdiff_t ordinal = std::find(known.begin(), known.end(), function) - known.begin();
  if (ordinal == std::ssize(known)) known.push_back(function);
  return ordinal;
}

std::atomic<bool>& checked_mode() {
  static std::atomic<bool> is_on = switch_variable("RADDLE_CHECKED", false);
  return is_on;
}

void check_call(std::span<const Tensor> inputs, std::span<const OutputType> outputs,
                const CallOptions& options) {
  if (inputs.size() + outputs.size() > most_tensors || options.scalars.size() > most_scalars) {
    fail<ValueError>("{}: a kernel takes at most {} tensors and {} scalars.", OperationScope::name(),
                     most_tensors, most_scalars);
  }
  const auto check_tensor = [](const Shape& shape, DType dtype) {
    if (shape.size() > most_axes)
      fail<ValueError>("{}: a kernel's tensors have at most {} axes. Reshape {}.", OperationScope::name(),
                       most_axes, shape);
    if (is_complex(dtype))
      fail<TypeError>("{}: a kernel has no {}. Pass the real and imaginary parts.", OperationScope::name(),
                      dtype);
  };
  for (const Tensor& x : inputs) check_tensor(x.shape(), x.dtype());
  for (const OutputType& output : outputs) check_tensor(output.shape, output.dtype);
  for (const Scalar scalar : options.scalars) {
    if (scalar.kind() == DTypeKind::complex) check_tensor({}, complex128);
  }
}

std::vector<Tensor> queue(Call call, const std::vector<Tensor>& inputs, std::span<const OutputType> outputs) {
  const Device device = ops::device_of_call(inputs, call.options.device);
  check_call(inputs, outputs, call.options);
  if (auto results = ops::empty_results(outputs, device)) return std::move(*results);
  call.capabilities = &runtime::Backend::of(device).capabilities();
  if (is_checked() && !call.capabilities->checks) {
    call.options.device = Device("interpreter");
    std::vector<Tensor> copies;
    copies.reserve(inputs.size());
    for (const Tensor& x : inputs) copies.push_back(x.to_device(*call.options.device));
    std::vector<Tensor> results = queue(std::move(call), copies, outputs);
    for (Tensor& result : results) result = result.to_device(device);
    return results;
  }

  const std::vector<Tensor> further = ops::reserve_further(outputs, device);
  std::vector<Tensor> operands = further;
  const auto& [shape, dtype] = outputs[0];
  call.outputs.push_back(call.definition->accumulates ? View::written(shape, dtype, View::result)
                                                      : View{shape, dtype});
  for (int i = 1; i < std::ssize(outputs); ++i)
    call.outputs.push_back(View::written(outputs[i].shape, outputs[i].dtype, i - 1));
  for (const Tensor& x : inputs) {
    const Strides strides = x.size() > 0 ? x.strides() : Strides::filled(x.ndim(), 0);
    call.inputs.push_back(View::stored(x.shape(), strides, x.dtype(), static_cast<int>(operands.size())));
    operands.push_back(ops::with_memory(x));
  }
  auto routine = call.depth > 0 ? product_routine(std::move(call)) : kernel_routine(std::move(call));
  return ops::collect_results(fusion::run(std::move(routine), operands, shape, dtype, device), further,
                              outputs);
}

}  // namespace

Kernel::Kernel(std::string_view name, Body body, const KernelOptions& options, Where where) {
  ops::require_identifier("Kernel", name);
  Definition definition{.name = ops::lasting(name),
                        .origin = detail::to_string(where),
                        .variants = options.variants,
                        .accumulates = options.accumulates};
  if (definition.variants.empty()) definition.variants.push_back({std::string(name)});
  std::string description = text("kernel {} {}", name, options.accumulates);
  for (Variant& variant : definition.variants) {
    const auto has_its_name = [&](const Variant& other) { return other.name == variant.name; };
    if (std::count_if(definition.variants.begin(), definition.variants.end(), has_its_name) > 1)
      fail<ValueError>("{}: two of its variants are called '{}'.", name, variant.name);
    if (variant.body == nullptr) variant.body = body;
    description += text("\n{} {} {}", variant.name.size(), variant.name, ordinal_of(name, variant.body));
    for (const auto& [constant, value] : variant.constants)
      description += text(" {} {} {}", constant.size(), constant, value);
  }
  definition.identity = digest_of(description);
  definition_ = std::make_shared<const Definition>(std::move(definition));
}

Tensor Kernel::operator()(const std::vector<Tensor>& inputs, const Shape& shape, DType dtype,
                          const CallOptions& options) const {
  return std::move(run(inputs, {{shape, dtype}}, options)[0]);
}

std::vector<Tensor> Kernel::run(const std::vector<Tensor>& inputs, const std::vector<OutputType>& outputs,
                                const CallOptions& options) const {
  const OperationScope scope(definition_->name);
  return queue({definition_, options}, inputs, outputs);
}

Product::Product(std::string_view name, Factor left, Factor right, Where where) {
  ops::require_identifier("Product", name);
  const std::ptrdiff_t first = ordinal_of(name, left);
  definition_ = std::make_shared<const Definition>(
      Definition{.name = ops::lasting(name),
                 .origin = detail::to_string(where),
                 .identity = digest_of(text("product {} {} {}", name, first, ordinal_of(name, right))),
                 .factors = {left, right}});
}

Tensor Product::operator()(const std::vector<Tensor>& inputs, const Shape& shape, std::int64_t depth,
                           DType dtype, const CallOptions& options) const {
  const OperationScope scope(definition_->name);
  if (!is_floating(dtype) || is_float8(dtype))
    fail<TypeError>("{}: a product is of floats of 16 bits or more, not {}.", definition_->name, dtype);
  if (depth < 0) fail<ValueError>("{}: a product cannot have a depth of {}.", definition_->name, depth);
  if (depth == 0) return zeros(shape, dtype, ops::device_of_call(inputs, options.device));
  const OutputType output{shape, dtype};
  return std::move(
      queue({.definition = definition_, .options = options, .depth = depth}, inputs, {&output, 1})[0]);
}

struct Elementwise::Function {
  static ir::Value trace(const void* self, ir::Value a, ir::Value b, ir::Value c) {
    const auto& function = *static_cast<const Function*>(self);
    ir::Builder& builder = a.builder();
    const int outer_origin = builder.origin;
    const CallbackScope scope;
    const Value x = Access::wrap(a);
    Value result;
    if (function.operands == 1) {
      result = reinterpret_cast<Value (*)(Value)>(function.body)(x);
    } else if (function.operands == 2) {
      result = reinterpret_cast<Value (*)(Value, Value)>(function.body)(x, Access::wrap(b));
    } else {
      result = reinterpret_cast<Value (*)(Value, Value, Value)>(function.body)(x, Access::wrap(b),
                                                                               Access::wrap(c));
    }
    const ir::Value value = Access::unwrap(result, function.where);
    builder.origin = outer_origin;
    return value;
  }

  kernels::ElementwiseOp op;
  AnyFunction body;
  int operands;
  Where where;
};

const Elementwise::Function& Elementwise::define(std::string_view name, AnyFunction body, int operands,
                                                 Where where) {
  struct Table {
    std::mutex mutex;
    std::map<std::string, Function> functions;
  };
  // Never destroyed: queued operations and kept plans point into it.
  static auto* table = new Table;
  ops::require_identifier("Elementwise", name);
  const std::string key = text("elementwise {} {}", name, ordinal_of(name, body));
  const kernels::ElementwiseOp op(ops::lasting(name), nullptr, kernels::ElementwiseOp::costly);
  const std::lock_guard lock(table->mutex);
  const auto [entry, is_new] =
      table->functions.try_emplace(key, Function{op, body, operands, {ops::lasting(where.file), where.line}});
  Function& function = entry->second;
  if (is_new) {
    function.op.id = digest_of(key).low;
    function.op.context = &function;
    function.op.trace_with = Function::trace;
  }
  return function;
}

Elementwise::Elementwise(std::string_view name, Value (*body)(Value), Where where)
    : function_(&define(name, reinterpret_cast<AnyFunction>(body), 1, where)) {}
Elementwise::Elementwise(std::string_view name, Value (*body)(Value, Value), Where where)
    : function_(&define(name, reinterpret_cast<AnyFunction>(body), 2, where)) {}
Elementwise::Elementwise(std::string_view name, Value (*body)(Value, Value, Value), Where where)
    : function_(&define(name, reinterpret_cast<AnyFunction>(body), 3, where)) {}

Tensor Elementwise::apply(std::initializer_list<Operand> operands) const {
  if (std::ssize(operands) != function_->operands)
    fail<TypeError>("{}: takes {} operands, not {}.", function_->op.name, function_->operands,
                    operands.size());
  return ops::pointwise(function_->op, ops::Domain::any, operands);
}

void set_checked(bool enabled) { checked_mode() = enabled; }
bool is_checked() { return checked_mode(); }

}  // namespace raddle::kernel
