#pragma once

#include <vector>

#include "fusion/group.h"

namespace raddle::fusion {

/// Turns a group into a problem for a skeleton, short of binding its memory. It keeps its own memory between
/// groups.
class Lowering {
 public:
  /// What stands behind one of the problem's bindings.
  struct Source {
    NodeRef node;  ///< Null for a fault word.
    std::int64_t offset = 0;
    const char* operation = "";  ///< For a fault word, with the size of the axis that is indexed.
    std::int64_t extent = 0;
  };

  struct Output {
    NodeRef node;
    NodeRef base;  ///< What it replaces.
    std::int64_t offset = 0;
  };

  void lower(const Group& group, const runtime::Capabilities& capabilities);

  kernels::Problem problem;
  std::vector<Source> sources;  ///< For each binding; those of outputs have no node.
  std::vector<Output> outputs;  ///< For each store.

 private:
  std::int16_t step_of(const Group& group, int slot);
  void describe_anchor(const Node& anchor);
  void describe_operation(const Group& group, const Slot& slot, kernels::Step& step);
  std::int16_t add_binding(Source source);
  std::int16_t add_access(const Layout& map, DType dtype, std::int16_t binding);
  std::int16_t add_scalars(std::initializer_list<std::int64_t> values);
  void order_dimensions(const Group& group, const runtime::Capabilities& capabilities);
  void add_axis(int axis, const Group& group, const Shape& dimensions);

  std::vector<std::int16_t> steps_;  ///< For each slot.
  std::vector<const Layout*> maps_;  ///< For each access.
};

}  // namespace raddle::fusion
