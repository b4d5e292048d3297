#include "fusion/tape.h"

#include "fusion/queue.h"

namespace raddle::fusion {

MemoryClass MemoryClass::of(const Node& node, const runtime::Binding& start) {
  const runtime::Capabilities& capabilities = node.queue->backend().capabilities();
  return {node.dtype, start.offset % binding_alignment,
          capabilities.windows_of(runtime::Allocator::capacity_for(start.size, capabilities))};
}

std::pair<runtime::Binding, std::int64_t> memory_of(const Tensor& x) {
  const Node& node = TensorAccess::node(x);
  if (x.size() == 0 || node.binding.memory == nullptr) return {};
  const Reach reach = reach_of(x.shape(), x.strides(), TensorAccess::offset(x));
  return {node.binding_at(reach.first), reach.count() * size_of(node.dtype)};
}

}  // namespace raddle::fusion
