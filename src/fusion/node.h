#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <variant>
#include <vector>

#include "core/layout.h"
#include "fusion/fault.h"
#include "kernels/problem.h"
#include "raddle/tensor.h"
#include "runtime/allocator.h"

namespace raddle::fusion {

class Queue;
struct Node;
struct Watch;

/// Keeps a node alive without counting as a tensor that refers to it.
class NodeRef {
 public:
  NodeRef() = default;
  explicit NodeRef(Node* node);
  NodeRef(const NodeRef& other) : NodeRef(other.node_) {}
  NodeRef(NodeRef&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  NodeRef& operator=(NodeRef other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~NodeRef();

  explicit operator bool() const { return node_ != nullptr; }
  Node* get() const { return node_; }
  Node* operator->() const { return node_; }
  Node& operator*() const { return *node_; }

 private:
  Node* node_ = nullptr;
};

/// A view of another node over the reader's `shape`, or a number.
struct Input {
  NodeRef node;
  Layout layout;
  std::uint64_t scalar = 0;
  std::int64_t elements = 0;  ///< Of an anchor's operand, whose layout has no strides.
};

/// A node's inputs. Only more than four reach the heap.
class Inputs {
 public:
  int size() const { return size_; }
  Input* begin() { return many_.empty() ? few_.data() : many_.data(); }
  const Input* begin() const { return many_.empty() ? few_.data() : many_.data(); }
  Input* end() { return begin() + size_; }
  const Input* end() const { return begin() + size_; }
  const Input& operator[](int index) const { return begin()[index]; }

  void push_back(Input input);

 private:
  std::array<Input, 4> few_;
  std::vector<Input> many_;
  int size_ = 0;
};

enum class Kind : std::uint8_t {
  data,  ///< Ready from the start.
  elementwise,
  cast,
  position,  ///< Each element is its own position.
  gather,    ///< Inputs: the indices, and the source as it is at index 0.
  reduce,    ///< Over the last axes of `shape`.
  contraction,
  routine,
  write,    ///< Inputs: the value, and the region of the base that it replaces.
  storage,  ///< With no inputs, fresh memory. Else the memory of the first, once any second has written it.
};

struct GatherAxis {
  std::int64_t extent = 0;
  std::int64_t stride = 0;
  bool wraps = true;  ///< Negative indices count from the end.
};

/// A run of bytes, in a form that compares on devices with and without addresses.
struct ByteRange {
  std::uint64_t space = 0;  ///< 0 for addresses; else the buffer that the ends count from.
  std::uint64_t first = 0;
  std::uint64_t stop = 0;

  bool overlaps(const ByteRange& other) const {
    return space == other.space && first < other.stop && other.first < stop;
  }
};

/// Writes a ready node's memory on the host when a tensor that shows it is first used.
struct LateFill {
  std::once_flag once;
  std::function<void()> run;  ///< Never throws.
};

/// A flat array of elements, and until it is ready, the operation that computes it in row-major order.
/// Tensors are views of nodes. Once `ready` is set, the memory and the faults stay as they are while any
/// tensor refers to it.
struct Node {
  Node(std::shared_ptr<Queue> home, Kind node_kind, DType element_dtype, std::int64_t element_count);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  static void* operator new(std::size_t size);
  static void operator delete(void* memory);

  /// Tensors count in the upper half of `references`, and `NodeRef`s in the lower.
  static constexpr std::uint64_t one_handle = std::uint64_t{1} << 32;
  void retain(std::uint64_t amount) { references.fetch_add(amount, std::memory_order_relaxed); }
  void release(std::uint64_t amount) {
    if (references.fetch_sub(amount, std::memory_order_acq_rel) == amount) delete this;
  }
  std::uint64_t handles() const { return references.load(std::memory_order_acquire) / one_handle; }
  /// Whether one `NodeRef` is all that is left.
  bool is_sole_reference() const { return references.load(std::memory_order_acquire) == 1; }
  bool is_ready() const { return ready.load(std::memory_order_acquire); }
  std::int64_t bytes() const { return count * size_of(dtype); }
  bool is_anchor() const { return kind == Kind::contraction || kind == Kind::routine; }
  /// Only if `replaces_base`.
  const Input& base() const { return inputs[inputs.size() - 1]; }
  runtime::Binding binding_at(std::int64_t offset) const {
    return {binding.memory, binding.offset + offset * size_of(dtype), binding.size};
  }
  /// Where the elements from `first` up to `stop` of a ready node lie.
  ByteRange range_of(std::int64_t first, std::int64_t stop) const;

  std::atomic<std::uint64_t> references = 0;
  std::atomic<bool> ready = false;
  std::shared_ptr<Queue> queue;
  Kind kind;
  DType dtype;
  std::int64_t count;

  // The operation. Only the queue touches these, under its lock.
  const char* operation = "";  ///< The public operation that it is part of.
  Shape shape;  ///< What its inputs' layouts range over; `[batch, rows, columns]` for an anchor.
  Inputs inputs;
  const kernels::ElementwiseOp* op = nullptr;
  DType operand_dtype = float32;
  ir::Op combine = ir::Op::add;
  kernels::Term term = kernels::Term::value;
  std::variant<GatherAxis, kernels::ContractionGeometry> geometry;
  std::shared_ptr<const kernels::Routine> routine;
  std::unique_ptr<std::vector<const char*>> fused_reads;  ///< The operations that its routine has taken over.
  bool is_reserved = false;    ///< Storage that the routine which reads it will write.
  bool replaces_base = false;  ///< It is its last input with some elements changed, in place where it can be.
  bool writes_through = false;  ///< A write into the caller's memory, which yields no array of its own.
  bool is_generated = false;    ///< Cheap, and made of positions and numbers alone.
  bool is_symbolic = false;     ///< A placeholder, or made from one. It has failed, but keeps its inputs.
  std::int64_t row_length =
      0;             ///< If it has one element for each row of a pending reduction, that row's length.
  int position = 0;  ///< In its queue.

  // The result.
  runtime::Binding binding;  ///< Null if it is empty or has failed.
  runtime::Block block;      ///< Empty for borrowed memory.
  std::shared_ptr<void> owner;
  std::unique_ptr<LateFill> late_fill;
  /// Whose memory it shows as another dtype. Neither is then written in place.
  std::unique_ptr<Tensor> viewed;
  std::uint64_t foreign_buffer = 0;  ///< For a renderer's buffer, a handle that all its wraps share.
  std::atomic<int> leases = 0;
  Faults faults;
  bool is_read_only = false;
  std::atomic<bool> is_external =
      false;  ///< Borrowed or exported: never reused, and written only on request.
  std::atomic<bool> is_volatile = false;  ///< The caller may write to it at any time.
  std::atomic<bool> is_shared = false;    ///< Another queue has read it.
  /// On a GPU, the other queues that have read it. Guarded by its own queue's sharing lock.
  std::vector<std::shared_ptr<Queue>> readers;

  // Capture.
  std::shared_ptr<const void> recording;  ///< The mark of the `Recorder` that it was made under.
  int recorded_buffer = -1;               ///< Its memory, among that recorder's.
  /// For a replay's result that nothing has changed since: the point in its stream from which it may be read.
  std::shared_ptr<const runtime::Marker> finished;
  std::atomic<bool> is_watched = false;
  std::shared_ptr<Watch> watch;  ///< Only watch.cpp touches it.
};

inline NodeRef::NodeRef(Node* node) : node_(node) {
  if (node_ != nullptr) node_->retain(1);
}

inline NodeRef::~NodeRef() {
  if (node_ != nullptr) node_->release(1);
}

/// While one lives, this thread's nodes hand their owners to it instead of releasing them. An owner's release
/// is the caller's code, which may take the caller's locks or call Raddle, so it must not run under a queue's
/// lock.
class DeferredOwners {
 public:
  DeferredOwners();
  DeferredOwners(const DeferredOwners&) = delete;
  DeferredOwners& operator=(const DeferredOwners&) = delete;
  ~DeferredOwners();

 private:
  friend struct Node;
  DeferredOwners* outer_;
  std::vector<std::shared_ptr<void>> owners_;
};

struct TensorAccess {
  /// Throws ValueError for an undefined tensor.
  static Node& node(const Tensor& tensor);
  /// The same for a caller that does not go on to its values.
  static Node& unfilled_node(const Tensor& tensor);
  static std::int64_t offset(const Tensor& tensor) { return tensor.offset_; }
  static Tensor make(Node& node, Shape shape, Strides strides, std::int64_t offset);
};

}  // namespace raddle::fusion
