#include "fusion/forecast.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "fusion/lowering.h"
#include "fusion/queue.h"

namespace raddle::fusion {
namespace {

/// Kernels depend only on a binding's size and alignment, and on which bindings share memory.
runtime::Binding likely_binding(const Node& node, std::int64_t offset) {
  if (node.is_ready()) return node.binding_at(offset);
  constexpr int alignment_bits = 8;
  void* made_up = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(&node) << alignment_bits);
  return {made_up, offset * size_of(node.dtype), node.bytes()};
}

GroupForecast forecast_of(const Group& group, const runtime::Capabilities& capabilities, Lowering& lowered) {
  lowered.lower(group, capabilities);
  GroupForecast forecast{.problem = lowered.problem, .work = work_of(group, lowered), .stop = group.stop};
  kernels::Problem& problem = forecast.problem;
  for (const Lowering::Source& source : lowered.sources)
    problem.bindings.push_back(source.node ? likely_binding(*source.node, source.offset)
                                           : runtime::Binding());
  for (std::size_t i = 0; i < lowered.outputs.size(); ++i) {
    const Lowering::Output& output = lowered.outputs[i];
    problem.bindings[problem.accesses[problem.stores[i].access].binding] =
        likely_binding(*output.node, output.offset);
  }
  return forecast;
}

/// The pending nodes that `wanted` need, with themselves.
std::unordered_set<const Node*> ancestors_of(std::span<const Node* const> wanted) {
  std::unordered_set<const Node*> found;
  std::vector<const Node*> unvisited(wanted.begin(), wanted.end());
  while (!unvisited.empty()) {
    const Node* node = unvisited.back();
    unvisited.pop_back();
    if (node == nullptr || node->is_ready() || !found.insert(node).second) continue;
    for (const Input& input : node->inputs) unvisited.push_back(input.node.get());
  }
  return found;
}

}  // namespace

GroupForecast forecast_of(const Group& group, const runtime::Capabilities& capabilities) {
  Lowering lowered;
  return forecast_of(group, capabilities, lowered);
}

std::vector<GroupForecast> forecast(Queue& queue, std::span<const Node* const> wanted) {
  const runtime::Capabilities& capabilities = queue.backend().capabilities();
  std::vector<GroupForecast> forecasts;
  queue.with_plan([&](std::span<const Group> groups, const tune::Dispatcher& dispatcher) {
    const std::unordered_set<const Node*> needed = ancestors_of(wanted);
    std::unordered_map<const Node*, int> writers;
    std::vector<std::uint64_t> words;
    const auto writer_of = [&](const Node* node) { return writers.contains(node) ? writers[node] : -1; };
    for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
      const auto is_needed = [&](const Slot& slot) { return slot.is_stored && needed.contains(slot.node); };
      if (std::none_of(group->slots.begin(), group->slots.end(), is_needed)) continue;
      if (const Node& root = *group->root; root.kind == Kind::storage) {
        if (root.inputs.size() > 0) writers[&root] = writer_of(root.base().node.get());
        continue;
      }
      Lowering lowered;
      GroupForecast& next = forecasts.emplace_back(forecast_of(*group, capabilities, lowered));
      if (const kernels::Variant* known =
              dispatcher.find(kernels::classify(next.problem, capabilities, words)))
        next.planned_variant = known->name();
      const auto add_source = [&](const Node* node) {
        const auto is_same = [&](const GroupForecast::Source& other) { return other.identity == node; };
        if (node == nullptr || node->is_reserved ||
            std::any_of(next.sources.begin(), next.sources.end(), is_same))
          return;
        const bool has_own_shape = element_count(node->shape) == node->count && !node->is_anchor();
        next.sources.push_back(
            {writer_of(node), node, node->dtype, has_own_shape ? node->shape : Shape{node->count}});
      };
      for (const Lowering::Source& source : lowered.sources) add_source(source.node.get());
      for (const Lowering::Output& output : lowered.outputs) {
        add_source(output.base.get());
        writers[output.node.get()] = static_cast<int>(forecasts.size()) - 1;
      }
    }
  });
  return forecasts;
}

}  // namespace raddle::fusion
