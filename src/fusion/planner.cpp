#include "fusion/planner.h"

#include <algorithm>

#include "core/fail.h"
#include "fusion/compose.h"
#include "fusion/siblings.h"
#include "kernels/routine.h"
#include "raddle/settings.h"

namespace raddle::fusion {
namespace {

/// Bound a kernel's compile time and registers.
constexpr int most_slots = 128;
constexpr int most_bindings = 24;
constexpr int most_instances = 4;
/// A launch's arguments must fit in 4 KiB.
constexpr int most_argument_words = 400;
/// Up to this size, computing a value again costs less than a launch.
constexpr std::int64_t small_space = 16 << 10;

constexpr const char* read_from_memory =
    "a product, a gather or another such kernel reads its result from memory";
constexpr const char* another_anchor = "its reader is fused with another product or such kernel already";

/// Whether it cannot be computed inside the group of a reader.
bool stands_alone(const Node& node) {
  return node.replaces_base || node.kind == Kind::storage ||
         (node.kind == Kind::routine && !node.routine->traits().epilogue_space);
}

/// Whether the input is read point by point, so that its own operation may join the group.
bool is_fusible(const Node& node, int input) {
  return !node.is_anchor() && node.kind != Kind::storage &&
         !(input == 1 && (node.kind == Kind::gather || node.kind == Kind::write));
}

/// What an operation may bind besides its operands: a gather's fault word, or a workspace for partial
/// results.
int own_bindings(const Node& node) {
  if (node.kind == Kind::routine) return node.routine->traits().own_bindings;
  return node.kind == Kind::gather || node.kind == Kind::reduce || node.is_anchor() ? 1 : 0;
}

/// The view of a reduction's whole input space, given the view of its result.
Layout with_reduced_axes(const Group& group, const Node& node, Layout map) {
  map.offset *= node.row_length;
  std::int64_t stride = 1;
  for (int dimension = group.extents.size() - 1; dimension >= 0; --dimension) {
    const bool is_inner = has_axis(group.inner, dimension);
    map.strides[dimension] = is_inner ? stride : map.strides[dimension] * node.row_length;
    if (is_inner) stride *= group.extents[dimension];
  }
  return map;
}

}  // namespace

std::span<Group> Planner::plan(std::span<const NodeRef> nodes, const Node* unwanted,
                               bool has_single_outputs) {
  has_single_outputs_ = has_single_outputs;
  fuses_ = fusion_enabled();
  group_count_ = 0;
  readers_.assign(nodes.size(), {});
  uses_.clear();
  writes_.clear();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    place(**node, (*node)->handles() > 0 && node->get() != unwanted);
  }
  return std::span(groups_).first(group_count_);
}

void Planner::place(Node& node, bool is_held) {
  const Readers readers = readers_[node.position];
  const bool needs_memory = is_held || readers.pinned_by >= 0;
  if (readers.first_use < 0 && !needs_memory) return;
  if (readers.first_use < 0)
    return start_group(node,
                       readers.pinned_by >= 0 ? read_from_memory : "nothing that is queued reads its result");
  if (!fuses_) return start_group(node, "fusion is turned off");
  if (stands_alone(node))
    return start_group(
        node, node.replaces_base ? "it writes into a tensor in place" : "its kernel takes no fused steps");

  // Groups are made in the reverse of the order in which they run.
  int earliest = 0;
  int latest = group_count_;
  for (int use = readers.first_use; use >= 0; use = uses_[use].next) {
    earliest = std::max(earliest, uses_[use].group);
    latest = std::min(latest, uses_[use].group);
  }
  if (node.is_generated && !needs_memory) {
    bool is_left_over = false;
    for (int use = readers.first_use; use >= 0; use = uses_[use].next) {
      const bool is_done = groups_[uses_[use].group].slots[uses_[use].slot].role == Slot::Role::computed;
      is_left_over |= !is_done && !try_to_join(uses_[use].group, node, false);
    }
    if (!is_left_over) return;
    start_group(node, refusal_);
    // Its own group runs first and lets go of its inputs, which the groups that it joined still need.
    for (const Input& input : node.inputs) kept_.push_back(input.node);
  } else if (earliest <= readers.pinned_by) {
    start_group(node, read_from_memory);
  } else if (!try_to_join(earliest, node, needs_memory || latest != earliest)) {
    start_group(node, refusal_);
  }
}

void Planner::start_group(Node& node, const char* stop) {
  if (group_count_ == std::ssize(groups_)) groups_.emplace_back();
  Group& group = groups_[group_count_++];
  group.reset(node);
  group.stop = stop;
  // As a load, which `compute_in` takes back, and as a store.
  group.device_bindings = 2 * windows_of(node);
  instances_.assign(1, 0);
  if (node.kind == Kind::reduce) group.add_inner_dimension(node.row_length);
  if (node.replaces_base) writes_.emplace_back(node.base().node.get(), node.position);
  expect(compose_inputs(group, node), "an operation can read its own inputs");
  compute_in(group_count_ - 1, node);
}

bool Planner::try_to_join(int index, Node& node, bool is_stored) {
  if (is_stored && has_single_outputs_) return refuse("a failure must not spread to it");
  Group& group = groups_[index];
  if (is_stored && node.is_anchor() && group.anchor >= 0) return refuse(another_anchor);
  instances_.clear();
  for (int use = readers_[node.position].first_use; use >= 0; use = uses_[use].next) {
    if (uses_[use].group == index) instances_.push_back(uses_[use].slot);
  }
  if (!fits(group, node, is_stored)) return false;
  if (would_delay_past_write(group, node)) return refuse("its input is overwritten before its reader runs");
  for (const int slot : instances_) {
    const bool is_admitted = node.is_anchor()            ? admits_anchor(group, node, slot)
                             : node.kind == Kind::reduce ? admits_reduction(group, node, slot)
                                                         : admits_elementwise(group, node, slot);
    if (!is_admitted) return false;
  }
  const auto whole = std::find_if(instances_.begin(), instances_.end(),
                                  [&](int slot) { return group.covers(group.slots[slot].map, node); });
  if (is_stored && whole == instances_.end())
    return refuse("all of its result is needed, and its reader takes a part or repeats it");
  if (!compose_inputs(group, node))
    return refuse("its reader sees it through a view that strides cannot express");
  if (is_stored) {
    group.slots[*whole].is_stored = true;
    ++group.bindings;
    group.device_bindings += windows_of(node);
  }
  compute_in(index, node);
  return true;
}

int Planner::windows_of(const Node& node) const {
  if (capabilities_.max_binding_bytes == 0) return 1;
  if (node.writes_through && !node.is_ready()) return windows_of(*node.base().node);
  const std::int64_t bytes = node.is_ready() ? node.binding.size : node.bytes();
  return capabilities_.windows_of(std::max(bytes, runtime::Allocator::capacity_for(bytes, capabilities_)));
}

bool Planner::fits(const Group& group, const Node& node, bool is_stored) {
  const int instances = static_cast<int>(instances_.size());
  int growth = own_bindings(node) - windows_of(node);
  for (const Input& input : node.inputs) growth += input.node ? windows_of(*input.node) : 0;
  growth = instances * growth + (is_stored ? windows_of(node) : 0);
  if (growth > 0 && group.device_bindings + growth > capabilities_.max_bindings)
    return refuse("its reader's kernel has all the bindings that the device allows");

  const bool is_heavy = node.is_anchor() || node.kind == Kind::reduce;
  const int added = instances * node.inputs.size();
  const int bindings = group.bindings + added;
  const int slots = static_cast<int>(group.slots.size()) + added;
  if (instances > (is_heavy ? 1 : most_instances)) return refuse("its reader needs it through several views");
  const int words = (bindings + 1) * (group.extents.size() + node.shape.size() + 1) + slots;
  return (slots <= most_slots && bindings <= most_bindings && words <= most_argument_words) ||
         refuse("its reader's kernel is as large as one may be");
}

bool Planner::would_delay_past_write(const Group& group, const Node& node) const {
  // A reader that ran after the write would force it to copy its base.
  return std::any_of(writes_.begin(), writes_.end(), [&](const std::pair<const Node*, int>& write) {
    return write.second <= group.root_position &&
           std::any_of(node.inputs.begin(), node.inputs.end(),
                       [&](const Input& input) { return input.node.get() == write.first; });
  });
}

bool Planner::allows_several_passes(const Group& group, std::uint64_t inner) const {
  // Such a row cannot be shared among workgroups, so a few long ones would leave the device idle.
  constexpr std::int64_t short_row = 64 << 10;
  // Beyond this, a GPU's thread could loop for longer than some drivers allow, and no cache holds the row.
  constexpr std::int64_t longest_gpu_row = 256 << 10;
  const std::int64_t length = group.extent_of(inner);
  if (capabilities_.is_gpu() && length > longest_gpu_row) return false;
  return length <= short_row || 2 * group.extent_of(~inner) >= capabilities_.compute_units;
}

bool Planner::admits_elementwise(Group& group, const Node& node, int slot) {
  const std::uint64_t broadcast = group.broadcast_dimensions(group.slots[slot].map);
  if (broadcast == 0 || broadcast == group.inner || node.is_generated) return true;
  if (group.inner == 0 && group.anchor < 0 && group.extent_of(broadcast) == node.row_length &&
      allows_several_passes(group, broadcast)) {
    group.inner = broadcast;
    return true;
  }
  return element_count(group.extents) <= small_space ||
         refuse("its reader broadcasts it, and would compute each element many times");
}

bool Planner::admits_reduction(Group& group, const Node& node, int slot) {
  if (group.anchor >= 0) return refuse(another_anchor);
  const std::uint64_t broadcast = group.broadcast_dimensions(group.slots[slot].map);
  if (broadcast == 0 && group.inner == 0) {
    group.add_inner_dimension(node.row_length);
    return true;
  }
  if (group.extent_of(broadcast) != node.row_length || (group.inner != 0 && group.inner != broadcast))
    return refuse("its reader works along other axes than it reduces");
  const bool needs_own_pass = group.inner == 0 || group.slots[slot].is_nested;
  if (needs_own_pass && !allows_several_passes(group, broadcast))
    return refuse("its rows are too long for one workgroup to reduce each and go on");
  group.inner = broadcast;
  return true;
}

bool Planner::admits_anchor(Group& group, const Node& node, int slot) {
  const Layout& map = group.slots[slot].map;
  if (group.anchor >= 0) return admits_sibling(group, slot, capabilities_) || refuse(another_anchor);
  if (group.inner != 0) return refuse("its reader reduces along rows, and its own kernel works in tiles");
  if (map.offset != 0 || !group.covers(map, node))
    return refuse("its reader takes a part of its result, or repeats it");
  // The epilogue runs along the anchor's columns, and would scatter an output that is transposed against
  // them.
  return group.extents.empty() || map.strides.back() == 1 || node.count <= small_space ||
         refuse("its reader transposes it");
}

bool Planner::compose_inputs(Group& group, const Node& node) {
  const auto compose_all = [&]() -> std::optional<Obstacle> {
    input_maps_.resize(std::max(input_maps_.size(), instances_.size() * std::max(node.inputs.size(), 1)));
    auto result = input_maps_.begin();
    for (const int slot : instances_) {
      const Layout& map = group.slots[slot].map;
      // Strides that never merge make each dimension fall within one of the anchor's axes.
      if (node.is_anchor()) return compose(group.extents, map, node.shape, {{-1, -1, 1}}, *result);
      for (int i = 0; i < node.inputs.size(); ++i, ++result) {
        if (!node.inputs[i].node) continue;
        const auto obstacle = node.kind == Kind::reduce
                                  ? compose(group.extents, with_reduced_axes(group, node, map), node.shape,
                                            node.inputs[i].layout, *result)
                                  : compose(group.extents, map, node.shape, node.inputs[i].layout, *result);
        if (obstacle) return obstacle;
      }
    }
    return std::nullopt;
  };
  while (const std::optional<Obstacle> obstacle = compose_all()) {
    if (obstacle->dimension < 0) return false;
    group.split(obstacle->dimension, obstacle->factor);
  }
  return true;
}

void Planner::compute_in(int index, Node& node) {
  Group& group = groups_[index];
  auto map = input_maps_.begin();
  for (const int slot : instances_) {
    group.slots[slot].role = Slot::Role::computed;
    // A position needs no memory, but it has strides all the same.
    if (node.kind != Kind::position) --group.bindings;
    group.device_bindings += own_bindings(node) - windows_of(node);
    const bool is_nested = group.slots[slot].is_nested || node.kind == Kind::reduce ||
                           (group.inner & ~group.broadcast_dimensions(group.slots[slot].map)) != 0;
    for (int i = 0; i < node.inputs.size(); ++i, ++map) {
      const Input& input = node.inputs[i];
      int argument = -1;
      if (!input.node) {
        argument = group.add({.map = {},
                              .role = Slot::Role::scalar,
                              .scalar = input.scalar,
                              .scalar_dtype = node.operand_dtype});
      } else if (is_fusible(node, i)) {
        const auto [found, is_new] = group.find_or_add(*input.node, *map);
        argument = found;
        group.slots[found].is_nested |= is_nested;
        if (is_new) group.device_bindings += windows_of(*input.node);
        if (is_new && !input.node->is_ready()) {
          int& first_use = readers_[input.node->position].first_use;
          uses_.push_back({index, found, first_use});
          first_use = static_cast<int>(uses_.size()) - 1;
        }
      } else {
        pin(index, *input.node);
        ++group.bindings;
        // A base is the output.
        if (!node.replaces_base || &input != &node.base()) group.device_bindings += windows_of(*input.node);
        if (node.is_anchor()) continue;
        argument = group.add({.node = input.node.get(), .map = *map, .role = Slot::Role::pinned});
      }
      group.slots[slot].arguments[i] = static_cast<std::int16_t>(argument);
    }
    if (node.is_anchor() && group.anchor < 0) group.anchor = slot;
  }
}

void Planner::pin(int group, const Node& node) {
  if (!node.is_ready())
    readers_[node.position].pinned_by = std::max(readers_[node.position].pinned_by, group);
}

}  // namespace raddle::fusion
