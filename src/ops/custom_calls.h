#pragma once

#include <optional>
#include <vector>

#include "fusion/graph.h"
#include "raddle/kernel_source.h"

// What the operations that callers define have in common.

namespace raddle::ops {

/// A copy that lasts as long as the process, for the nodes and faults that point to it.
const char* lasting(std::string_view letters);

/// Throws ValueError unless it is safe to put in generated source. `owner` names the error.
void require_identifier(std::string_view owner, std::string_view name);

/// That of the inputs, which must agree with each other and with `chosen`.
Device device_of_call(std::span<const Tensor> inputs, const std::optional<Device>& chosen);

/// The results, if there is nothing to compute. Throws ValueError if only some outputs are empty, the first
/// among them.
std::optional<std::vector<Tensor>> empty_results(std::span<const kernel::OutputType> outputs, Device device);

/// `x`, or one element in place of an empty one, which has no memory to bind.
Tensor with_memory(const Tensor& x);

/// Memory for the outputs after the first.
std::vector<Tensor> reserve_further(std::span<const kernel::OutputType> outputs, Device device);
/// All the results, once the routine behind `first` is queued.
std::vector<Tensor> collect_results(Tensor first, std::span<const Tensor> further,
                                    std::span<const kernel::OutputType> outputs);

}  // namespace raddle::ops
