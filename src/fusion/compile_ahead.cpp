#include "fusion/compile_ahead.h"

#include "fusion/lowering.h"
#include "tune/choice.h"

namespace raddle::fusion {
namespace {

/// Kernels depend only on a binding's size and alignment, and on which bindings share memory.
runtime::Binding likely_binding(const Node& node, std::int64_t offset) {
  if (node.is_ready()) return node.binding_at(offset);
  constexpr int alignment_bits = 8;
  void* made_up = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(&node) << alignment_bits);
  return {made_up, offset * size_of(node.dtype), node.bytes()};
}

kernels::Problem likely_problem(const Group& group, const runtime::Capabilities& capabilities) {
  Lowering lowered;
  lowered.lower(group, capabilities);
  kernels::Problem& problem = lowered.problem;
  for (const Lowering::Source& source : lowered.sources)
    problem.bindings.push_back(source.node ? likely_binding(*source.node, source.offset)
                                           : runtime::Binding());
  for (std::size_t i = 0; i < lowered.outputs.size(); ++i) {
    const Lowering::Output& output = lowered.outputs[i];
    problem.bindings[problem.accesses[problem.stores[i].access].binding] =
        likely_binding(*output.node, output.offset);
  }
  return std::move(problem);
}

}  // namespace

void compile_ahead(std::span<const Group> groups, runtime::Backend& backend) noexcept {
  try {
    std::vector<kernels::Problem> problems;
    for (const Group& group : groups) {
      if (group.root->kind != Kind::storage && !group.reads_failed_node())
        problems.push_back(likely_problem(group, backend.capabilities()));
    }
    tune::build_ahead(problems, backend);
  } catch (const std::exception&) {
    // The group's own run reports it.
  }
}

}  // namespace raddle::fusion
