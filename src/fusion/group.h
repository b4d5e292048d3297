#pragma once

#include <vector>

#include "fusion/node.h"

namespace raddle::fusion {

/// A node as one group sees it. A node that is read through two different views has two slots.
struct Slot {
  enum class Role : std::uint8_t {
    loaded,    ///< Read from memory, unless the planner still decides otherwise.
    computed,  ///< Its operation is part of the group.
    pinned,    ///< Memory that the group gathers from or writes to.
    scalar,
  };

  Node* node = nullptr;
  Layout map;  ///< From the group's space to the node's elements.
  Role role = Role::loaded;
  bool is_nested = false;  ///< Needed for each element of a row, so a reduction here takes a pass of its own.
  bool is_stored = false;
  std::array<std::int16_t, 3> arguments = {-1, -1, -1};
  std::uint64_t scalar = 0;
  DType scalar_dtype = float32;
};

/// Operations that run as one kernel, over one iteration space. It grows from its root back toward the
/// inputs.
struct Group {
  /// Starts again from `node`, in slot 0.
  void reset(Node& node);

  /// The dimensions along which `map` stays on one element.
  std::uint64_t broadcast_dimensions(const Layout& map) const;
  std::int64_t extent_of(std::uint64_t dimensions) const;
  /// Whether `map` reaches every element of `node` once, or once for each row.
  bool covers(const Layout& map, const Node& node) const;

  /// Whether it needs the memory of a node that failed to get any.
  bool reads_failed_node() const;

  /// Cuts a dimension in two, the inner of size `factor`.
  void split(int dimension, std::int64_t factor);
  /// Adds a dimension that nothing varies along yet, and makes it the inner one.
  void add_inner_dimension(std::int64_t extent);

  /// The slot that loads `node` through `map`, and whether it is new.
  std::pair<int, bool> find_or_add(Node& node, const Layout& map);
  int add(Slot slot);

  Node* root = nullptr;
  int root_position = 0;
  const char* stop = "";    ///< Why the root is not computed inside the group of a reader.
  Shape extents;            ///< None is 1.
  std::uint64_t inner = 0;  ///< The dimensions that reductions run along, one bit for each.
  int anchor = -1;          ///< The slot of its contraction or routine.
  int bindings = 0;         ///< The arrays that its kernel addresses, each with strides of its own.
  int device_bindings = 0;  ///< The most that a launch takes of the device's, with workspaces and windows.
  std::vector<Slot> slots;
};

}  // namespace raddle::fusion
