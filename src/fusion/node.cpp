#include "fusion/node.h"

#include "core/fail.h"
#include "fusion/operation_scope.h"
#include "fusion/queue.h"
#include "fusion/watch.h"

namespace raddle::fusion {
namespace {

/// Freed nodes, linked through their first bytes, so that queueing an operation does not reach the heap.
struct SpareNodes {
  void* first = nullptr;
  int room = 0;
  bool is_opened = false;
};
constinit thread_local SpareNodes spare_nodes;

struct SpareNodesCloser {
  ~SpareNodesCloser() {
    while (void* memory = spare_nodes.first) {
      spare_nodes.first = *static_cast<void**>(memory);
      ::operator delete(memory);
    }
    spare_nodes.room = 0;
  }
};

#ifdef __SANITIZE_ADDRESS__
constexpr int most_spare_nodes = 0;
#else
constexpr int most_spare_nodes = 1024;
#endif

constinit thread_local DeferredOwners* deferred_owners = nullptr;

}  // namespace

void Inputs::push_back(Input input) {
  if (size_ < std::ssize(few_)) {
    few_[size_++] = std::move(input);
    return;
  }
  if (many_.empty()) many_.assign(std::make_move_iterator(few_.begin()), std::make_move_iterator(few_.end()));
  many_.push_back(std::move(input));
  ++size_;
}

void* Node::operator new(std::size_t size) {
  void* memory = spare_nodes.first;
  if (memory == nullptr) {
    if (!std::exchange(spare_nodes.is_opened, true)) {
      thread_local const SpareNodesCloser closer;
      spare_nodes.room = most_spare_nodes;
    }
    return ::operator new(size);
  }
  spare_nodes.first = *static_cast<void**>(memory);
  ++spare_nodes.room;
  return memory;
}

void Node::operator delete(void* memory) {
  if (spare_nodes.room == 0) return ::operator delete(memory);
  --spare_nodes.room;
  *static_cast<void**>(memory) = std::exchange(spare_nodes.first, memory);
}

Node::Node(std::shared_ptr<Queue> home, Kind node_kind, DType element_dtype, std::int64_t element_count)
    : queue(std::move(home)), kind(node_kind), dtype(element_dtype), count(element_count) {}

Node::~Node() {
  if (is_watched) end_watch(*this);
  try {
    for (const std::shared_ptr<Queue>& reader : readers) queue->wait_for(*reader);
    if (is_external && !queue->is_host()) {
      // Streams that Raddle cannot see may still be using exported memory, and the owner of borrowed memory
      // may free it as soon as it is released.
      block.free_uncached();
      if (owner) queue->stream().synchronize();
    }
    if (owner && deferred_owners != nullptr) deferred_owners->owners_.push_back(std::move(owner));
  } catch (const std::exception&) {
    // A lost device runs nothing that could still use the memory.
  }
}

ByteRange Node::range_of(std::int64_t first, std::int64_t stop) const {
  const auto handle = reinterpret_cast<std::uintptr_t>(binding.memory);
  const bool is_address = foreign_buffer == 0 && queue->backend().capabilities().has_addresses;
  const std::uint64_t start = is_address ? handle : 0;
  const std::uint64_t space = foreign_buffer != 0 ? foreign_buffer : handle - start;
  return {space, start + binding_at(first).offset, start + binding_at(stop).offset};
}

DeferredOwners::DeferredOwners() : outer_(std::exchange(deferred_owners, this)) {}
DeferredOwners::~DeferredOwners() { deferred_owners = outer_; }

Node& TensorAccess::node(const Tensor& tensor) {
  Node& node = unfilled_node(tensor);
  if (LateFill* fill = node.late_fill.get()) [[unlikely]]
    std::call_once(fill->once, [fill] { std::exchange(fill->run, nullptr)(); });
  return node;
}

Node& TensorAccess::unfilled_node(const Tensor& tensor) {
  if (tensor.node_ == nullptr) {
    fail<ValueError>("{}: the tensor is undefined: it was default-constructed or moved from.",
                     OperationScope::name());
  }
  return *tensor.node_;
}

Tensor TensorAccess::make(Node& node, Shape shape, Strides strides, std::int64_t offset) {
  Tensor tensor;
  node.retain(Node::one_handle);
  tensor.node_ = &node;
  tensor.shape_ = std::move(shape);
  tensor.strides_ = std::move(strides);
  tensor.offset_ = offset;
  tensor.dtype_ = node.dtype;
  return tensor;
}

}  // namespace raddle::fusion
