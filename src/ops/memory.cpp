#include "raddle/memory.h"

#include <cstdlib>

#include "core/arithmetic.h"
#include "fusion/pins.h"
#include "fusion/queue.h"
#include "fusion/recorder.h"
#include "ops/pointwise.h"
#include "ops/trim_hook.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

using fusion::Node;
using fusion::Queue;
using fusion::TensorAccess;
using ops::OperationScope;

void check_strides(const Shape& shape, const Strides& strides) {
  constexpr std::int64_t max_distance = std::int64_t{1} << 50;
  if (strides.size() != shape.size())
    fail<ValueError>("borrow: strides {} do not match shape {}.", strides, shape);
  for (int axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t distance = checked_multiply(strides[axis], shape[axis]).value_or(max_distance);
    if (shape[axis] > 1 && (distance >= max_distance || distance <= -max_distance)) {
      fail<ValueError>("borrow: strides {} with shape {} reach past any memory.", strides, shape);
    }
  }
}

/// The bytes that a ready, non-empty view lies within.
fusion::ByteRange bytes_of(const Tensor& x) {
  const Reach reach = reach_of(x.shape(), x.strides(), fusion::offset_of(x));
  return TensorAccess::node(x).range_of(reach.first, reach.last + 1);
}

void require_addresses(Device device) {
  if (runtime::Backend::of(device).capabilities().has_addresses) return;
  fail<ValueError>(
      "{}: the memory of {} has no addresses. Copy with to_device, or share buffers through its renderer "
      "bridge.",
      OperationScope::name(), device.name());
}

void check_destination(const Tensor& value, const Tensor& destination) {
  const Node& node = TensorAccess::node(destination);
  if (!node.is_external) {
    fail<ValueError>(
        "eval_into: the destination must be borrowed or exported memory. Use write_slice for other tensors.");
  }
  if (node.is_read_only) fail<ValueError>("eval_into: the destination is read-only.");
  if (node.leases > 0)
    fail<ValueError>("eval_into: the destination is leased to a renderer. Drop the lease.");
  if (value.dtype() != destination.dtype()) {
    fail<TypeError>("eval_into: the value is {} but the destination is {}. Cast the value with astype.",
                    value.dtype(), destination.dtype());
  }
  if (!broadcasts_to(value.shape(), destination.shape())) {
    fail<ValueError>("eval_into: a value of shape {} does not broadcast to the destination's shape {}.",
                     value.shape(), destination.shape());
  }
  if (destination.size() > 0 && fusion::repeats_elements(destination)) {
    fail<ValueError>("eval_into: the destination's strides {} make elements overlap.", destination.strides());
  }
}

}  // namespace

Tensor borrow(void* data, const Shape& shape, DType dtype, Device device, const BorrowOptions& options) {
  // Kernels tell alignment from a binding's offset, so the base is rounded down as an allocation's would be.
  constexpr std::uintptr_t base_alignment = 256;
  const OperationScope scope("borrow");
  fusion::Recorder::refuse("takes the caller's memory. Do that outside.");
  require_addresses(device);
  fusion::require_dtype(dtype, device);
  const bool is_empty = validate_shape("borrow", shape) == 0;
  Strides strides = options.strides.value_or(row_major_strides(shape));
  check_strides(shape, strides);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] <= 1) strides[axis] = 1;
  }
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  if (!is_empty && (data == nullptr || address % size_of(dtype) != 0)) {
    fail<ValueError>(
        "borrow: the pointer is null, or not aligned for {}. Use asarray to copy unaligned data.", dtype);
  }
  if (!is_empty) runtime::Backend::of(device).check_borrowed(data);

  const Reach reach = reach_of(shape, strides);
  auto* node = new Node(Queue::current(device)->shared_from_this(), fusion::Kind::data, dtype,
                        is_empty ? 0 : reach.count());
  Tensor x = TensorAccess::make(*node, shape, std::move(strides), -reach.first);
  const std::uintptr_t first = address + reach.first * size_of(dtype);
  const auto skipped = static_cast<std::int64_t>(first % base_alignment);
  if (!is_empty) node->binding = {reinterpret_cast<void*>(first - skipped), skipped, skipped + node->bytes()};
  node->owner = options.owner;
  node->is_read_only = options.read_only;
  node->is_external = true;
  node->is_volatile = !options.constant;
  node->ready = true;
  return x;
}

void eval_into(const Tensor& value, const Tensor& destination) {
  const OperationScope scope("eval_into");
  fusion::Recorder::refuse("writes the caller's memory. Do that outside.");
  check_destination(value, destination);
  if (destination.size() == 0) return;
  Queue& queue = *Queue::current(destination.device());
  const fusion::ByteRange written = bytes_of(destination);

  // Whatever reads the destination, the value included, has to see it as it is now.
  if (queue.reads(written)) queue.flush();
  Tensor source = value;
  if (const Node& node = TensorAccess::node(value);
      node.is_ready() && node.binding.memory != nullptr && bytes_of(value).overlaps(written)) {
    source = copy(value);
    queue.flush();
  }
  const Tensor done = fusion::write_through(destination, source);
  // The caller's handle to the value must not make the kernel store it a second time.
  queue.flush(&TensorAccess::node(source));
  fusion::raise_failures(TensorAccess::node(done).faults, true);
}

ExportedMemory export_memory(const Tensor& tensor) {
  const OperationScope scope("export_memory");
  fusion::Recorder::refuse("shares memory with the caller.");
  Node& node = TensorAccess::node(tensor);
  require_addresses(tensor.device());
  // Queued readers must not see what the caller writes from now on.
  node.queue->flush();
  fusion::raise_failures(node.faults, true);
  node.is_external = true;
  if (!node.is_read_only) node.is_volatile = true;
  if (node.viewed) export_memory(*node.viewed);
  node.queue->flush_readers_of(node);
  Queue::current(tensor.device())->order_after(node);
  return {tensor.size() == 0 ? nullptr : node.binding_at(fusion::offset_of(tensor)).address(),
          node.is_read_only, std::make_shared<Tensor>(tensor)};
}

void trim() {
  if (const auto drop = ops::drop_cached_tables.load()) drop();
  fusion::release_finished_pins();
  runtime::Allocator::trim();
}

void set_memory_limit(Device device, std::int64_t bytes) {
  if (bytes < 0) fail<ValueError>("set_memory_limit: {} is negative. Give 0 for no limit.", bytes);
  runtime::Allocator::set_limit(runtime::Backend::of(device), bytes);
}

}  // namespace raddle
