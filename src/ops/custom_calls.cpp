#include "ops/custom_calls.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "core/fail.h"
#include "raddle/creation.h"

namespace raddle::ops {

using fusion::OperationScope;

const char* lasting(std::string_view letters) {
  struct Table {
    std::mutex mutex;
    std::set<std::string, std::less<>> strings;
  };
  static auto* table = new Table;
  const std::lock_guard lock(table->mutex);
  return table->strings.emplace(letters).first->c_str();
}

void require_identifier(std::string_view owner, std::string_view name) {
  constexpr std::size_t longest = 64;
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_allowed = [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  if (!name.empty() && name.size() <= longest && !is_digit(name[0]) &&
      std::all_of(name.begin(), name.end(), is_allowed))
    return;
  fail<ValueError>(
      "{}: '{}' is not a name. Use up to {} letters, digits and underscores, and no digit first.", owner,
      name, longest);
}

Device device_of_call(std::span<const Tensor> inputs, const std::optional<Device>& chosen) {
  const Device device = chosen ? *chosen : inputs.empty() ? default_device() : inputs[0].device();
  for (const Tensor& x : inputs) {
    if (x.device() == device) continue;
    fail<ValueError>("{}: the operands are on different devices, {} and {}. Move one with to_device.",
                     OperationScope::name(), device.name(), x.device().name());
  }
  return device;
}

std::optional<std::vector<Tensor>> empty_results(std::span<const kernel::OutputType> outputs, Device device) {
  if (outputs.empty()) fail<ValueError>("{}: needs at least one output.", OperationScope::name());
  for (const kernel::OutputType& output : outputs) validate_shape(OperationScope::name(), output.shape);
  if (element_count(outputs[0].shape) > 0) return std::nullopt;
  std::vector<Tensor> results;
  for (const auto& [shape, dtype] : outputs) {
    if (element_count(shape) > 0) {
      fail<ValueError>("{}: its first output is empty, but another is {}. Put that one first.",
                       OperationScope::name(), shape);
    }
    results.push_back(fusion::allocate(shape, dtype, device));
  }
  return results;
}

Tensor with_memory(const Tensor& x) { return x.size() > 0 ? x : zeros({1}, x.dtype(), x.device()); }

std::vector<Tensor> reserve_further(std::span<const kernel::OutputType> outputs, Device device) {
  std::vector<Tensor> further;
  for (const auto& [shape, dtype] : outputs.subspan(1))
    further.push_back(fusion::reserve(element_count(shape) > 0 ? shape : Shape{1}, dtype, device));
  return further;
}

std::vector<Tensor> collect_results(Tensor first, std::span<const Tensor> further,
                                    std::span<const kernel::OutputType> outputs) {
  std::vector<Tensor> results = {std::move(first)};
  for (const Tensor& reserved : further) {
    const auto& [shape, dtype] = outputs[results.size()];
    results.push_back(element_count(shape) > 0 ? fusion::written_by(results[0], reserved)
                                               : fusion::allocate(shape, dtype, reserved.device()));
  }
  return results;
}

}  // namespace raddle::ops
