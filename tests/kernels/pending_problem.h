#pragma once

#include <algorithm>

#include "core/fail.h"
#include "fusion/engine_testing.h"
#include "fusion/queue.h"

namespace raddle {

/// A ready tensor of whole numbers from -2 to 2, which every dtype holds exactly.
inline Tensor small_numbers(const Shape& shape, DType dtype, Device device, int seed) {
  Dice dice(seed);
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = static_cast<float>(dice.between(-2, 2));
  Tensor x = astype(asarray(values, shape, Device::cpu()), dtype).to_device(device);
  eval(x);
  return x;
}

/// The operations that `result` waits for, numbered as if they were a whole queue.
inline std::vector<fusion::NodeRef> pending_nodes(const Tensor& result) {
  std::vector<fusion::NodeRef> nodes;
  const auto collect = [&](const auto& self, fusion::Node& node) -> void {
    const auto is_same = [&](const fusion::NodeRef& other) { return other.get() == &node; };
    if (node.is_ready() || std::any_of(nodes.begin(), nodes.end(), is_same)) return;
    for (const fusion::Input& input : node.inputs) {
      if (input.node) self(self, *input.node);
    }
    node.position = static_cast<int>(nodes.size());
    nodes.emplace_back(&node);
  };
  collect(collect, fusion::TensorAccess::node(result));
  return nodes;
}

/// What the planner makes of a pending tensor that is one kernel, bound to an output of its own.
class PendingProblem {
 public:
  explicit PendingProblem(const Tensor& result)
      : PendingProblem(result, runtime::Backend::of(result.device()).capabilities()) {}

  /// The groups are cut as for a device that has `planned`.
  PendingProblem(const Tensor& result, const runtime::Capabilities& planned) : output_(empty_like(result)) {
    const runtime::Capabilities& capabilities = runtime::Backend::of(result.device()).capabilities();
    const std::vector<fusion::NodeRef> nodes = pending_nodes(result);
    fusion::Planner planner(planned);
    const std::span<fusion::Group> groups = planner.plan(nodes, nullptr);
    expect(groups.size() == 1, "the tensor is one kernel");
    lowering_.lower(groups[0], capabilities);
    problem().bindings.clear();
    for (const fusion::Lowering::Source& source : lowering_.sources) {
      problem().bindings.push_back(source.node ? source.node->binding_at(source.offset) : output_binding());
    }
    std::vector<std::uint64_t> words;
    kernels::classify(problem(), capabilities, words);
  }

  kernels::Problem& problem() { return lowering_.problem; }
  const Tensor& output() const { return output_; }

  void fill_output(std::uint8_t byte) const {
    fusion::Queue::current(output_.device())->stream().fill(output_binding(), byte, output_binding().size);
  }

 private:
  runtime::Binding output_binding() const { return fusion::TensorAccess::node(output_).binding; }

  Tensor output_;
  fusion::Lowering lowering_;
};

}  // namespace raddle
