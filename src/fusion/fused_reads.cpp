#include "fusion/fused_reads.h"

#include <algorithm>

#include "fusion/compose.h"
#include "kernels/custom/view.h"
#include "kernels/routine.h"

namespace raddle::fusion {
namespace {

using kernels::Step;
using kernels::StepKind;
using kernels::View;

/// Bound the kernel's compile time and its arguments.
constexpr int most_steps = 48;
constexpr int most_operands = 16;
/// Left for the result and the steps after it.
constexpr int epilogue_bindings = 2;

class ReadFuser {
 public:
  ReadFuser(const Node& routine, const runtime::Capabilities& capabilities) : capabilities_(capabilities) {
    spare_bindings_ = std::min(capabilities.max_bindings - epilogue_bindings, most_operands);
    for (const Input& input : routine.inputs) spare_bindings_ -= windows_of(*input.node);
  }

  /// Adds what it reads to `operands`.
  View fuse(const View& view, const Input& input) {
    shape_ = view.shape;
    program_ = {};
    known_.clear();
    Layout map{view.strides, input.layout.offset};
    for (int axis = 0; axis < shape_.size(); ++axis) map.strides[axis] *= shape_[axis] > 1 ? 1 : 0;
    // An element that is read many times is cheaper to compute once.
    is_worth_fusing_ =
        element_count(shape_) > 0 && distinct_elements(shape_, map.strides) == element_count(shape_);
    step_of(*input.node, map);
    return View::through(shape_, view.dtype, std::move(program_));
  }

  Inputs operands;
  std::vector<const char*> operations;

 private:
  struct Known {
    const Node* node;
    Layout map;
    std::int16_t step;
  };

  int windows_of(const Node& node) const {
    const std::int64_t bytes = node.is_ready() ? node.binding.size : node.bytes();
    return capabilities_.windows_of(std::max(bytes, runtime::Allocator::capacity_for(bytes, capabilities_)));
  }

  /// The views of its inputs, if it is to be computed.
  std::optional<std::array<Layout, 3>> admit(const Node& node, const Layout& map) {
    const bool is_pointwise =
        node.kind == Kind::elementwise || node.kind == Kind::cast || node.kind == Kind::position;
    if (!is_worth_fusing_ || node.is_ready() || node.handles() > 0 || !is_pointwise || steps_ >= most_steps)
      return std::nullopt;
    std::array<Layout, 3> maps;
    int growth = -windows_of(node);
    for (int i = 0; i < node.inputs.size(); ++i) {
      const Input& input = node.inputs[i];
      if (!input.node) continue;
      if (is_complex(input.node->dtype) || compose(shape_, map, node.shape, input.layout, maps[i]))
        return std::nullopt;
      growth += windows_of(*input.node);
    }
    if (growth > std::max(spare_bindings_, 0)) return std::nullopt;
    spare_bindings_ -= growth;
    ++steps_;
    return maps;
  }

  std::int16_t add(const Step& step) {
    program_.steps.push_back(step);
    return static_cast<std::int16_t>(program_.steps.size() - 1);
  }
  std::int16_t add_scalar(std::uint64_t bits) {
    program_.scalars.push_back(bits);
    return static_cast<std::int16_t>(program_.scalars.size() - 1);
  }
  std::int16_t add_access(const Layout& map, DType dtype, int binding) {
    program_.accesses.push_back(
        {.strides = map.strides, .binding = static_cast<std::int16_t>(binding), .dtype = dtype});
    return static_cast<std::int16_t>(program_.accesses.size() - 1);
  }

  std::int16_t step_of(Node& node, const Layout& map) {
    for (const Known& known : known_) {
      if (known.node == &node && known.map == map) return known.step;
    }
    Step step{.dtype = node.dtype};
    const std::optional<std::array<Layout, 3>> maps = admit(node, map);
    if (!maps) {
      step.access = add_access(map, node.dtype, operands.size());
      operands.push_back({.node = NodeRef(&node),
                          .layout = {{}, map.offset},
                          .elements = distinct_elements(shape_, map.strides)});
    } else if (node.kind == Kind::position) {
      step.kind = StepKind::position;
      step.access = add_access(map, node.dtype, -1);
      step.scalar = add_scalar(map.offset);
    } else {
      step.kind = node.kind == Kind::cast ? StepKind::cast : StepKind::apply;
      step.op = node.op;
      step.operand_dtype = node.operand_dtype;
      for (int i = 0; i < node.inputs.size(); ++i) {
        const Input& input = node.inputs[i];
        step.arguments[i] = input.node ? step_of(*input.node, (*maps)[i])
                                       : add({.kind = StepKind::scalar,
                                              .dtype = node.operand_dtype,
                                              .scalar = add_scalar(input.scalar)});
      }
    }
    if (maps) operations.push_back(node.operation);
    return known_.emplace_back(Known{&node, map, add(step)}).step;
  }

  const runtime::Capabilities& capabilities_;
  int spare_bindings_;
  int steps_ = 0;
  Shape shape_;
  bool is_worth_fusing_ = false;
  kernels::Problem program_;
  std::vector<Known> known_;
};

}  // namespace

bool fuse_reads(std::span<const NodeRef> pending, const runtime::Capabilities& capabilities) {
  bool has_more = false;
  for (const NodeRef& node : pending) {
    const kernels::FusesReads* routine = node && node->routine ? node->routine->fuses_reads() : nullptr;
    if (routine == nullptr) continue;
    const std::span<const View> reads = routine->reads();
    const Input* inputs = node->inputs.end() - reads.size();
    if (std::all_of(inputs, inputs + reads.size(), [](const Input& input) { return input.node->is_ready(); }))
      continue;
    ReadFuser fuser(*node, capabilities);
    for (const Input* other = node->inputs.begin(); other != inputs; ++other)
      fuser.operands.push_back(*other);
    std::vector<View> views;
    for (const View& view : reads) views.push_back(fuser.fuse(view, *inputs++));
    has_more |= fuser.operations.empty();
    if (fuser.operations.empty()) continue;
    auto operations = std::make_unique<std::vector<const char*>>(std::move(fuser.operations));
    node->routine = routine->with_reads(std::move(views));
    node->inputs = std::move(fuser.operands);
    node->fused_reads = std::move(operations);
  }
  return has_more;
}

}  // namespace raddle::fusion
