#include "fusion/group.h"

#include <algorithm>

namespace raddle::fusion {

void Group::reset(Node& node) {
  root = &node;
  root_position = node.position;
  inner = 0;
  anchor = -1;
  bindings = 2;
  extents.clear();
  // A reduction starts from its result's axes, which come first in its shape.
  std::int64_t left = node.kind == Kind::reduce ? node.count : element_count(node.shape);
  for (int axis = 0; left > 1; left /= node.shape[axis++]) {
    if (node.shape[axis] != 1) extents.push_back(node.shape[axis]);
  }
  slots.clear();
  slots.push_back({.node = &node, .map = {row_major_strides(extents)}, .is_stored = true});
}

std::uint64_t Group::broadcast_dimensions(const Layout& map) const {
  std::uint64_t dimensions = 0;
  for (int dimension = 0; dimension < extents.size(); ++dimension) {
    if (map.strides[dimension] == 0) dimensions |= std::uint64_t{1} << dimension;
  }
  return dimensions;
}

std::int64_t Group::extent_of(std::uint64_t dimensions) const {
  std::int64_t product = 1;
  for (int dimension = 0; dimension < extents.size(); ++dimension) {
    if (has_axis(dimensions, dimension)) product *= extents[dimension];
  }
  return product;
}

bool Group::covers(const Layout& map, const Node& node) const {
  const std::uint64_t broadcast = broadcast_dimensions(map);
  return (broadcast == 0 || broadcast == inner) && extent_of(~broadcast) == node.count &&
         !may_overlap(extents, map.strides);
}

bool Group::reads_failed_node() const {
  const auto has_failed = [](const Node* node) {
    return node != nullptr && node->is_ready() && node->binding.memory == nullptr;
  };
  return std::any_of(slots.begin(), slots.end(), [&](const Slot& slot) {
    if (slot.role != Slot::Role::computed || !slot.node->is_anchor()) return has_failed(slot.node);
    return std::any_of(slot.node->inputs.begin(), slot.node->inputs.end(),
                       [&](const Input& input) { return has_failed(input.node.get()); });
  });
}

void Group::split(int dimension, std::int64_t factor) {
  extents[dimension] /= factor;
  extents.insert(dimension + 1, factor);
  for (Slot& slot : slots) {
    if (slot.role == Slot::Role::scalar) continue;
    slot.map.strides.insert(dimension, slot.map.strides[dimension] * factor);
  }
  const std::uint64_t up_to_it = (std::uint64_t{2} << dimension) - 1;
  inner = (inner & up_to_it) | (inner >> dimension << (dimension + 1));
}

void Group::add_inner_dimension(std::int64_t extent) {
  inner = std::uint64_t{1} << extents.size();
  extents.push_back(extent);
  for (Slot& slot : slots) slot.map.strides.push_back(0);
}

std::pair<int, bool> Group::find_or_add(Node& node, const Layout& map) {
  for (int i = static_cast<int>(slots.size()) - 1; i >= 0; --i) {
    if (slots[i].node == &node && slots[i].role == Slot::Role::loaded && slots[i].map == map)
      return {i, false};
  }
  return {add({.node = &node, .map = map}), true};
}

int Group::add(Slot slot) {
  if (slot.role != Slot::Role::scalar) ++bindings;
  slots.push_back(std::move(slot));
  return static_cast<int>(slots.size()) - 1;
}

}  // namespace raddle::fusion
