#include "fusion/siblings.h"

#include <algorithm>
#include <bitset>
#include <tuple>

#include "kernels/contraction/pair.h"

namespace raddle::fusion {
namespace {

using kernels::ContractionGeometry;

/// Null if its kernels take no pairs.
const ContractionGeometry* geometry_of(const Node& anchor) {
  if (anchor.kind == Kind::contraction) return &std::get<ContractionGeometry>(anchor.geometry);
  const auto* routine = dynamic_cast<const kernels::PairableGemm*>(anchor.routine.get());
  return routine != nullptr && routine->geometry.a_strides[3] == 1 ? &routine->geometry : nullptr;
}

auto fields_of(const ContractionGeometry& at) {
  return std::tie(at.dtype, at.batches, at.m, at.n, at.k, at.a_strides, at.b_strides);
}

/// Memory that is still to come is aligned, unless it will be another tensor's.
bool is_aligned(const Input& input) {
  const Node& node = *input.node;
  if (!node.is_ready() && node.viewed) return false;
  const std::uintptr_t start = node.is_ready() ? reinterpret_cast<std::uintptr_t>(node.binding.address()) : 0;
  return (start + input.layout.offset * size_of(node.dtype)) % kernels::piece_bytes == 0;
}

/// One bit for each slot. The planner keeps a group within this many.
using Slots = std::bitset<128>;

bool reaches(const Group& group, int from, int target, Slots& seen) {
  if (from == target) return true;
  if (from < 0 || seen.test(from)) return false;
  seen.set(from);
  const auto& arguments = group.slots[from].arguments;
  return std::any_of(arguments.begin(), arguments.end(),
                     [&](int argument) { return reaches(group, argument, target, seen); });
}

/// An output of one product alone would inherit the faults of the other's operand.
bool all_outputs_need(const Group& group, int product) {
  for (int index = 0; index < std::ssize(group.slots); ++index) {
    Slots seen;
    if (group.slots[index].is_stored && !reaches(group, index, product, seen)) return false;
  }
  return true;
}

bool are_siblings(const Node& first, const Node& second, const runtime::Capabilities& capabilities) {
  if (first.kind != second.kind || first.inputs.size() != second.inputs.size()) return false;
  const ContractionGeometry* geometry = geometry_of(first);
  const ContractionGeometry* other = geometry_of(second);
  if (geometry == nullptr || other == nullptr || fields_of(*geometry) != fields_of(*other)) return false;
  for (int i = 0; i < first.inputs.size(); ++i) {
    const Input& one = first.inputs[i];
    const Input& two = second.inputs[i];
    if (i != 1 && (one.node.get() != two.node.get() || one.layout.offset != two.layout.offset)) return false;
  }
  return is_aligned(first.inputs[0]) && is_aligned(first.inputs[1]) && is_aligned(second.inputs[1]) &&
         kernels::takes_pairs(*geometry, capabilities);
}

}  // namespace

bool admits_sibling(const Group& group, int slot, const runtime::Capabilities& capabilities) {
  const Slot& first = group.slots[group.anchor];
  const Slot& second = group.slots[slot];
  return first.map == second.map && are_siblings(*first.node, *second.node, capabilities) &&
         sibling_of(group) < 0 && all_outputs_need(group, group.anchor) && all_outputs_need(group, slot);
}

int sibling_of(const Group& group) {
  for (int index = 0; group.anchor >= 0 && index < std::ssize(group.slots); ++index) {
    const Slot& slot = group.slots[index];
    if (index != group.anchor && slot.role == Slot::Role::computed && slot.node->is_anchor()) return index;
  }
  return -1;
}

}  // namespace raddle::fusion
