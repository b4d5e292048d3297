#include "fusion/kernel_work.h"

#include <algorithm>
#include <map>

#include "fusion/lowering.h"
#include "kernels/routine.h"

namespace raddle::fusion {
namespace {

/// In the order of their calls, and each name once.
std::string names_of(const Group& group) {
  std::map<int, const Node*> nodes;
  for (const Slot& slot : group.slots) {
    if (slot.role == Slot::Role::computed) nodes[slot.node->position] = slot.node;
  }
  std::vector<std::string_view> names;
  const auto add = [&](std::string_view name) {
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  };
  for (const auto& [position, node] : nodes) {
    if (node->fused_reads) std::for_each(node->fused_reads->begin(), node->fused_reads->end(), add);
    add(node->operation);
  }
  std::string joined;
  for (const std::string_view name : names) joined.append(joined.empty() ? "" : " + ").append(name);
  return joined;
}

/// Several views of one array overlap, so together they count as no more than all of it.
class Footprint {
 public:
  void add(const Node& node, std::int64_t elements) { elements_[&node] += elements; }
  std::int64_t bytes() const {
    std::int64_t total = 0;
    for (const auto& [node, elements] : elements_)
      total += std::min(elements, node->count) * size_of(node->dtype);
    return total;
  }

 private:
  std::map<const Node*, std::int64_t> elements_;
};

}  // namespace

KernelWork work_of(const Group& group, const Lowering& lowered) {
  const kernels::Problem& problem = lowered.problem;
  KernelWork work{.operations = names_of(group), .shape = group.extents, .dtype = group.root->dtype};
  Footprint reads;
  for (const kernels::Step& step : problem.steps) {
    if (step.kind != kernels::StepKind::load && step.kind != kernels::StepKind::gather) continue;
    const kernels::Access& access = problem.accesses[step.access];
    reads.add(*lowered.sources[access.binding].node, step.kind == kernels::StepKind::load
                                                         ? distinct_elements(problem.extents, access.strides)
                                                         : element_count(problem.extents));
  }
  for (const kernels::Store store : problem.stores) {
    const kernels::Access& access = problem.accesses[store.access];
    work.bytes_written += distinct_elements(problem.extents, access.strides) * size_of(access.dtype);
  }
  for (const Slot& slot : group.slots) {
    if (slot.role != Slot::Role::computed || !slot.node->is_anchor()) continue;
    const Node& anchor = *slot.node;
    std::int64_t largest = 0;
    for (const Input& input : anchor.inputs) {
      if (anchor.replaces_base && &input == &anchor.base()) continue;
      largest = std::max(largest, input.elements);
      if (input.node->is_reserved) {
        work.bytes_written += input.node->bytes();
      } else {
        reads.add(*input.node, input.elements);
      }
    }
    // An update in place writes about what it is given, and leaves the rest of its base alone.
    if (anchor.replaces_base)
      work.bytes_written = std::min(work.bytes_written, largest * size_of(anchor.dtype));
    const auto* product = anchor.routine ? nullptr : &std::get<kernels::ContractionGeometry>(anchor.geometry);
    work.flops += 2 * (product != nullptr ? kernels::product_of({anchor.count, product->k})
                                          : anchor.routine->traits().multiplications);
    work.dtype = anchor.dtype;
  }
  work.bytes_read = reads.bytes();
  return work;
}

}  // namespace raddle::fusion
