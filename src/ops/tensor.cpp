#include "raddle/tensor.h"

#include <cstring>

#include "fusion/queue.h"
#include "fusion/recorder.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "runtime/forks.h"

namespace raddle {
namespace {

using fusion::Node;
using fusion::TensorAccess;
using ops::OperationScope;

/// Submits the work that a contiguous tensor waits for, and throws if it failed.
runtime::Binding finished_memory(const Tensor& x) {
  fusion::Recorder::refuse("reads values on the host.");
  Node& node = TensorAccess::node(x);
  runtime::refuse_inherited(node.queue->backend());
  if (!node.is_ready()) node.queue->flush_interruptibly();
  // A check of indices waits for its kernel.
  if (node.faults && !node.finished) node.queue->wait_interruptibly();
  fusion::raise_failures(node.faults, true);
  return node.binding_at(fusion::offset_of(x));
}

/// To float64 or complex128. Backward, so that no element is overwritten before it is read.
void widen_in_place(std::byte* elements, std::int64_t count, DType from, DType to) {
  for (std::int64_t i = count - 1; i >= 0; --i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, elements + i * size_of(from), size_of(from));
    const Scalar value = from_bits(bits, from);
    const std::array parts = {value.as<double>(), value.imag()};
    std::memcpy(elements + i * size_of(to), parts.data(), size_of(to));
  }
}

}  // namespace

Tensor::Tensor(const Tensor& other)
    : node_(other.node_),
      shape_(other.shape_),
      strides_(other.strides_),
      offset_(other.offset_),
      dtype_(other.dtype_) {
  if (node_ != nullptr) node_->retain(Node::one_handle);
}

Tensor::Tensor(Tensor&& other) noexcept { *this = std::move(other); }

Tensor& Tensor::operator=(const Tensor& other) { return *this = Tensor(other); }

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  if (this == &other) return *this;
  Node* old = std::exchange(node_, std::exchange(other.node_, nullptr));
  shape_ = std::move(other.shape_);
  strides_ = std::move(other.strides_);
  offset_ = other.offset_;
  dtype_ = other.dtype_;
  if (old != nullptr) old->release(Node::one_handle);
  return *this;
}

Tensor::~Tensor() {
  if (node_ != nullptr) node_->release(Node::one_handle);
}

Device Tensor::device() const { return TensorAccess::unfilled_node(*this).queue->backend().device(); }
std::int64_t Tensor::shape(int axis) const { return shape_[normalize_axis("shape", axis, ndim())]; }
std::int64_t Tensor::size() const { return element_count(shape_); }
bool Tensor::is_contiguous() const { return is_row_major(shape_, strides_); }

void Tensor::require_one_element() const {
  if (size() != 1) fail<ValueError>("item: needs exactly one element, but the shape is {}.", shape_);
}

void Tensor::copy_to_host(void* destination, DType dtype) const {
  const OperationScope scope("copy_to_host");
  // A GPU may lack float64 or flush subnormals on the way to it, and the narrow bytes are fewer to move.
  const bool widens_on_host = (dtype == complex128 || (dtype == float64 && !is_complex(dtype_))) &&
                              !TensorAccess::node(*this).queue->is_host();
  const Tensor dense = dtype == dtype_ || widens_on_host ? contiguous(*this) : astype(*this, dtype);
  const runtime::Binding source = finished_memory(dense);
  if (size() == 0) return;
  if (destination == nullptr)
    fail<ValueError>("copy_to_host: the pointer is null, but the shape is {}.", shape_);
  dense.node_->queue->download(destination, *dense.node_, source, size() * size_of(dense.dtype_));
  if (dense.dtype_ != dtype) widen_in_place(static_cast<std::byte*>(destination), size(), dtype_, dtype);
}

Tensor Tensor::to_device(Device target) const {
  const OperationScope scope("to_device");
  if (device() == target) return *this;
  fusion::require_dtype(dtype_, target);
  if (node_->queue->is_host()) {
    const Tensor dense = contiguous(*this);
    const runtime::Binding source = finished_memory(dense);
    return asarray(size() == 0 ? nullptr : source.address(), shape_, dtype_, target);
  }
  const Tensor staged = fusion::allocate(shape_, dtype_, Device::cpu());
  copy_to_host(staged.node_->binding.address(), dtype_);
  return staged.to_device(target);
}

}  // namespace raddle
