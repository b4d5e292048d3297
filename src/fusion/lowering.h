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
    NodeRef node;  ///< Null for a gather's fault word.
    std::int64_t offset = 0;
    const char* operation = "";  ///< For a fault word.
  };

  struct Output {
    NodeRef node;
    NodeRef base;  ///< For a write.
    std::int64_t offset = 0;
  };

  void lower(const Group& group, const runtime::Capabilities& capabilities);

  kernels::Problem problem;
  std::vector<Source> sources;  ///< For each binding; those of outputs have no node.
  int operand_count = 0;        ///< The first bindings are the anchor's.
  std::vector<Output> outputs;  ///< For each store.

 private:
  std::int16_t step_of(const Group& group, int slot);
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
