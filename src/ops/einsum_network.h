#pragma once

#include <vector>

#include "raddle/einsum.h"

namespace raddle {

struct SubscriptsAccess {
  static const std::vector<Labels>& inputs(const Subscripts& subscripts) { return subscripts.inputs_; }
  static const std::optional<Labels>& output(const Subscripts& subscripts) { return subscripts.output_; }
  static const std::vector<std::vector<int>>& groups(const Subscripts& subscripts) {
    return subscripts.groups_;
  }
  /// As the caller wrote it.
  static std::string name_of(const Subscripts& subscripts, std::int64_t label);
};

}  // namespace raddle

namespace raddle::ops {

/// Indices are numbered from 0. A list of `Legs` is ascending, with none twice.
using Legs = std::vector<int>;

/// Subscripts that have been checked against shapes.
struct Network {
  Network(const Subscripts& subscripts, const std::vector<Shape>& shapes);

  /// Stands for an axis of size 1, which either broadcasts or does not matter.
  static constexpr int no_index = -1;

  int operands() const { return static_cast<int>(axes.size()); }

  std::vector<std::int64_t> extents;   ///< Of each index.
  std::vector<std::vector<int>> axes;  ///< The index of each axis of each operand.
  std::vector<int> output_axes;
  Shape output_shape;
};

Legs legs_of(std::vector<int> axes);
Legs united(const Legs& a, const Legs& b);

/// Tensors that are contracted with each other before any other. The operands are numbered first, and then
/// each group's product. The last group gives the result.
using Groups = std::vector<std::vector<int>>;

/// From the parentheses, or else from `path`.
Groups groups_of(const Subscripts& subscripts, const std::optional<EinsumPath>& path);

}  // namespace raddle::ops
