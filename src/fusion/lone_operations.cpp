#include "fusion/lone_operations.h"

#include <algorithm>

#include "fusion/queue.h"

namespace raddle::fusion {
namespace {

constexpr std::int64_t most_elements = 16 << 10;
/// No vector is wider.
constexpr std::uint64_t widest_alignment = 1024;

/// The first input that shows the same element first.
int first_like(const Node& node, const Node* source, std::int64_t offset) {
  int index = 0;
  while (node.inputs[index].node.get() != source || node.inputs[index].layout.offset != offset) ++index;
  return index;
}

}  // namespace

LoneOperations::LoneOperations(Queue& queue)
    : queue_(queue), dispatcher_(queue.backend(), queue.stream(), queue.allocator()) {}

bool LoneOperations::Key::write(const Node& node) {
  if ((node.kind != Kind::elementwise && node.kind != Kind::cast) || node.count > most_elements ||
      node.shape.size() > most_axes || node.inputs.size() > most_inputs || node.handles() == 0)
    return false;
  const auto field = [](auto value, int place) { return static_cast<std::uint64_t>(value) << (16 * place); };
  words[size++] = reinterpret_cast<std::uintptr_t>(node.op);
  words[size++] = field(node.dtype, 0) | field(node.operand_dtype, 1) | field(node.shape.size(), 2);
  for (const std::int64_t extent : node.shape) words[size++] = extent;
  for (const Input& input : node.inputs) {
    const Node* source = input.node.get();
    words[size++] = 0;
    if (source == nullptr) continue;
    // The executor passes faults on, and lets the result take over the memory of an input that is dead.
    if (source->faults || source->binding.memory == nullptr || source->handles() == 0) return false;
    words[size - 1] = field(1 + first_like(node, source, input.layout.offset), 0) | field(source->dtype, 1) |
                      field(source->binding_at(input.layout.offset).offset & (widest_alignment - 1), 2);
    for (const std::int64_t stride : input.layout.strides) words[size++] = stride;
  }
  return true;
}

bool LoneOperations::try_to_run(const NodeRef& operation, Planner& planner) noexcept {
  Node& node = *operation;
  Key key;
  if (!key.write(node)) return false;
  auto* known = std::find_if(known_.begin(), known_.end(),
                             [&](const Known& other) { return std::ranges::equal(other.key, key.used()); });
  try {
    if (known == known_.end()) {
      // Where a large buffer takes several bindings, the count of those has to be checked each time.
      if (queue_.backend().capabilities().max_binding_bytes != 0) return false;
      known = &known_[oldest_++ % known_.size()];
      known->key.clear();
      if (!learn(operation, planner, *known)) return false;
      known->key.assign(key.used().begin(), key.used().end());
    }
    launch(node, *known);
  } catch (const std::exception&) {
    return false;
  }
  for (Input& input : node.inputs) input.node = {};
  node.ready.store(true, std::memory_order_release);
  return true;
}

bool LoneOperations::learn(const NodeRef& operation, Planner& planner, Known& known) {
  operation->position = 0;
  const std::span<Group> groups = planner.plan({&operation, 1}, nullptr);
  // Another thread may have dropped the last tensor by now.
  if (groups.empty()) return false;
  lowered_.lower(groups[0], queue_.backend().capabilities());
  known.problem = lowered_.problem;
  known.variant = nullptr;
  known.inputs.clear();
  for (const Lowering::Source& source : lowered_.sources) {
    if (source.node) known.inputs.push_back(first_like(*operation, source.node.get(), source.offset));
  }
  known.problem.bindings.resize(lowered_.sources.size());
  lowered_.sources.clear();
  lowered_.outputs.clear();
  return true;
}

void LoneOperations::launch(Node& node, Known& known) {
  kernels::Problem& problem = known.problem;
  auto binding = problem.bindings.begin();
  for (const int index : known.inputs)
    *binding++ = node.inputs[index].node->binding_at(node.inputs[index].layout.offset);
  auto scalar = problem.scalars.begin();
  for (const Input& input : node.inputs) {
    if (!input.node) *scalar++ = input.scalar;
  }
  runtime::Block block = queue_.allocator().allocate(node.bytes());
  *binding = block.binding();
  if (known.variant == nullptr)
    known.variant =
        &dispatcher_.choose(problem, node.operation, []() -> tune::BackgroundBuilds* { return nullptr; });
  known.variant->launch(problem, dispatcher_.launcher());
  node.binding = *binding;
  node.block = std::move(block);
}

}  // namespace raddle::fusion
