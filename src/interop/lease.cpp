#include "interop/lease.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "fusion/graph.h"
#include "fusion/pins.h"
#include "fusion/queue.h"
#include "fusion/recorder.h"

namespace raddle {

using fusion::Node;
using fusion::OperationScope;
using fusion::Queue;
using fusion::TensorAccess;

/// The tensor is one more handle, which is what sends writes to a copy and keeps the allocator away. Writes
/// to the caller's own memory have no copy to go to, so those look at the count.
struct Lease::State {
  explicit State(Tensor leased) : tensor(std::move(leased)), node(TensorAccess::node(tensor)) {
    ++node.leases;
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { --node.leases; }

  Tensor tensor;
  Node& node;
};

const Shape& Lease::shape() const { return state_->tensor.shape(); }
DType Lease::dtype() const { return state_->tensor.dtype(); }
Device Lease::device() const { return state_->tensor.device(); }
std::int64_t Lease::byte_length() const { return state_->tensor.size() * size_of(dtype()); }

namespace interop {

struct LeaseAccess {
  static Lease make(const Tensor& tensor) { return Lease(std::make_shared<const Lease::State>(tensor)); }
  static const Tensor& tensor(const Lease& lease) { return lease.state_->tensor; }
};

namespace {

std::int64_t checked_byte_length(const Shape& shape, DType dtype) {
  const char* name = OperationScope::name();
  if (shape.empty())
    refuse(Refusal::shape_empty, "{}: the shape [] has no axes. Use [1] for one element.", name);
  if (std::any_of(shape.begin(), shape.end(), [](std::int64_t size) { return size < 1; }))
    refuse(Refusal::shape_empty, "{}: the shape {} has no elements, and a binding cannot be empty.", name,
           shape);
  std::optional<std::int64_t> count = 1;
  for (int axis = 0; count && axis < shape.size(); ++axis) count = checked_multiply(*count, shape[axis]);
  if (!count) refuse(Refusal::element_count_overflows, "{}: the element count of {} overflows.", name, shape);
  const std::optional<std::int64_t> bytes = checked_multiply(*count, size_of(dtype));
  if (!bytes)
    refuse(Refusal::byte_count_overflows, "{}: the byte count of {} {} overflows.", name, dtype, shape);
  return *bytes;
}

void check_binding(const Renderer& renderer, const runtime::Binding& place, std::int64_t bytes) {
  // Shaders reach narrow elements through whole words, the last of which would show another's bytes.
  constexpr int word_bytes = 4;
  const char* name = OperationScope::name();
  if (bytes % word_bytes != 0) {
    refuse(Refusal::packed,
           "{}: the elements are packed into 32-bit words, and {} bytes leave the last part full. Pad the "
           "tensor, or use a wider dtype.",
           name, bytes);
  }
  if (place.offset < 0 || place.offset > place.size || bytes > place.size - place.offset) {
    refuse(Refusal::out_of_range, "{}: {} bytes at offset {} lie outside a buffer of {} bytes.", name, bytes,
           place.offset, place.size);
  }
  if (place.offset % renderer.offset_alignment != 0) {
    refuse(Refusal::misaligned_offset,
           "{}: the first element is at byte {} of its buffer, but a binding on {} starts at a multiple of "
           "{}. Use a copy.",
           name, place.offset, renderer.device.name(), renderer.offset_alignment);
  }
  if (bytes > renderer.max_binding_bytes) {
    refuse(Refusal::over_binding_limit,
           "{}: {} bytes are more than one binding on {} can show, {}. Use slices.", name, bytes,
           renderer.device.name(), renderer.max_binding_bytes);
  }
}

}  // namespace

Lease export_tensor(const Renderer& renderer, const Tensor& tensor, const Shape& expected_shape,
                    const ExportOptions& options) {
  const OperationScope scope("export_tensor");
  Node& node = TensorAccess::node(tensor);
  const std::int64_t bytes = checked_byte_length(expected_shape, options.dtype);
  if (tensor.shape() != expected_shape) {
    refuse(Refusal::shape_differs, "export_tensor: the tensor has the shape {}, but {} was expected.",
           tensor.shape(), expected_shape);
  }
  if (tensor.device() != renderer.device) {
    refuse(Refusal::other_device,
           "export_tensor: the tensor is on {}, but the renderer is on {}. Move it with to_device.",
           tensor.device().name(), renderer.device.name());
  }
  if (tensor.dtype() != options.dtype) {
    refuse(Refusal::dtype_differs,
           "export_tensor: the tensor is {}, not {}. Cast it with astype, or name its dtype in the options.",
           tensor.dtype(), options.dtype);
  }
  if (!tensor.is_contiguous()) {
    refuse(Refusal::strided,
           "export_tensor: the strides {} of shape {} are not row-major. Use contiguous first.",
           tensor.strides(), tensor.shape());
  }
  fusion::Recorder::refuse("shares memory with a renderer.");
  node.queue->flush();
  fusion::raise_failures(node.faults, false);
  check_binding(renderer, node.binding_at(fusion::offset_of(tensor)), bytes);
  return LeaseAccess::make(tensor);
}

void refuse_quantized() {
  refuse(Refusal::quantized,
         "export_tensor: the tensor is quantised, so its memory holds codes and not values. Use "
         "quant::dequantize first.");
}

runtime::Binding binding_of(const Lease& lease) {
  const Tensor& tensor = LeaseAccess::tensor(lease);
  return TensorAccess::node(tensor).binding_at(fusion::offset_of(tensor));
}

runtime::CommandStream& stream_of(const Lease& lease) {
  return TensorAccess::node(LeaseAccess::tensor(lease)).queue->stream();
}

void pin(std::span<const Lease> leases, const std::shared_ptr<runtime::Marker>& finished) {
  if (leases.empty()) return;
  std::vector<Tensor> tensors;
  tensors.reserve(leases.size());
  for (const Lease& lease : leases) tensors.push_back(LeaseAccess::tensor(lease));
  fusion::pin_until(runtime::Backend::of(leases[0].device()), finished, std::move(tensors));
}

Tensor wrap_buffer(const Renderer& renderer, ForeignBuffer buffer, const Shape& shape,
                   const WrapOptions& options) {
  const OperationScope scope("wrap_buffer");
  const std::int64_t bytes = checked_byte_length(shape, options.dtype);
  fusion::require_dtype(options.dtype, renderer.device);
  if (!buffer.has_storage_usage)
    refuse(Refusal::no_storage_usage,
           "wrap_buffer: the buffer lacks storage usage. Add it where the buffer is created.");
  const runtime::Binding place{buffer.memory, options.offset, buffer.size};
  // A device may allow offsets that would cut an 8-byte element.
  Renderer rules = renderer;
  rules.offset_alignment = std::max<std::int64_t>(renderer.offset_alignment, size_of(options.dtype));
  check_binding(rules, place, bytes);

  auto owners = std::make_shared<std::array<std::shared_ptr<void>, 2>>(
      std::array{options.owner, std::move(buffer.owner)});
  const std::int64_t count = validate_shape("wrap_buffer", shape);
  auto* node =
      new Node(Queue::current(renderer.device)->shared_from_this(), fusion::Kind::data, options.dtype, count);
  Tensor x = TensorAccess::make(*node, shape, row_major_strides(shape), 0);
  node->binding = place;
  node->owner = std::move(owners);
  node->foreign_buffer = buffer.identity;
  node->is_read_only = options.read_only;
  node->is_external = true;
  node->is_volatile = !options.constant;
  node->ready = true;
  return x;
}

}  // namespace interop
}  // namespace raddle
