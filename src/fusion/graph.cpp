#include "fusion/graph.h"

#include <algorithm>

#include "core/fail.h"
#include "core/numbers.h"
#include "fusion/compose.h"
#include "fusion/pins.h"
#include "fusion/queue.h"
#include "fusion/recorder.h"
#include "kernels/routine.h"

namespace raddle::fusion {
namespace {

/// A node on its way to the queue.
class Draft {
 public:
  Draft(Kind kind, const Shape& shape, DType dtype, Device device) {
    const std::int64_t count = validate_shape(OperationScope::name(), shape);
    runtime::Backend& backend = runtime::Backend::of(device);
    require_dtype(dtype, device);
    // Positions are computed where they are read.
    if (const std::int64_t limit = backend.capabilities().max_buffer_bytes;
        count * size_of(dtype) > limit && kind != Kind::position) {
      fail<MemoryError>("{}: a {} tensor of shape {} is larger than the largest buffer of {}, {} bytes.",
                        OperationScope::name(), dtype, shape, backend.name(), limit);
    }
    // A stream's own handle flushes it when the last goes, so nodes must not hold that one.
    node_ = new Node(Queue::current(device)->shared_from_this(), kind, dtype, count);
    result_ = TensorAccess::make(*node_, shape, row_major_strides(shape), 0);
    node_->shape = shape;
    if (Recorder* recorder = Recorder::current()) recorder->note_draft(*node_);
  }

  Node* operator->() const { return node_; }

  void read(const Tensor& x, Layout layout) {
    Node& input = TensorAccess::node(x);
    if (&input.queue->backend() != &node_->queue->backend()) {
      fail<ValueError>("{}: the operands are on different devices, {} and {}. Move one with to_device.",
                       OperationScope::name(), node_->queue->backend().name(), input.queue->backend().name());
    }
    node_->is_symbolic |= input.is_symbolic;
    node_->inputs.push_back({NodeRef(&input), std::move(layout)});
  }
  /// Broadcast to the node's shape.
  void read(const Tensor& x) {
    read(x, {broadcast_strides(x.shape(), x.strides(), node_->shape), offset_of(x)});
  }
  /// As an anchor reads: from its first element on.
  void read_operand(const Tensor& x) {
    read(x, {{}, offset_of(x)});
    (node_->inputs.end() - 1)->elements = distinct_elements(x.shape(), x.strides());
  }
  void read_scalar(std::uint64_t bits) {
    node_->inputs.push_back({.node = {}, .layout = {}, .scalar = bits});
  }

  Tensor finish() {
    if (node_->is_symbolic) {
      keep_as_record();
    } else if (node_->kind == Kind::data || node_->count == 0) {
      node_->inputs = {};
      node_->ready = true;
    } else {
      node_->queue->push(*node_);
    }
    return std::move(result_);
  }

 private:
  void keep_as_record() {
    const Kind kind = node_->kind;
    const bool is_pointwise = kind == Kind::data || kind == Kind::elementwise || kind == Kind::cast ||
                              (kind == Kind::gather && !node_->inputs[1].node->is_symbolic);
    if (!is_pointwise || node_->count != 1) {
      fail<ValueError>(
          "{}: a score or mask function works on one element at a time. Use only elementwise operations on "
          "its "
          "arguments, and index other tensors with them down to one element.",
          OperationScope::name());
    }
    // Nodes release their inputs recursively, so `position` bounds the depth.
    constexpr int deepest = 256;
    for (const Input& input : node_->inputs) {
      if (input.node && input.node->is_symbolic)
        node_->position = std::max(node_->position, input.node->position + 1);
    }
    if (node_->position > deepest) {
      fail<ValueError>("{}: a score or mask function can chain at most {} operations.",
                       OperationScope::name(), deepest);
    }
    static const Faults no_value = faults_of(std::make_shared<Fault>(
        std::make_exception_ptr(ValueError("The arguments of a score or mask function have no values to "
                                           "read. Use where instead of a branch."))));
    node_->faults = no_value;
    node_->ready = true;
  }

  Node* node_;
  Tensor result_;
};

void refuse_complex(DType dtype) {
  if (!is_complex(dtype)) return;
  fail<TypeError>("{}: is not defined for {}. Take real, imag or abs first.", OperationScope::name(), dtype);
}

/// An imaginary part is never dropped silently.
void require_castable(DType from, DType to) {
  if (!is_complex(from) || is_complex(to) || to == bool_) return;
  fail<TypeError>("{}: does not turn {} into {}. Take real, imag or abs first.", OperationScope::name(), from,
                  to);
}

/// For the anchors that have native kernels.
void require_primitive(DType dtype) {
  if (is_primitive(dtype)) return;
  fail<TypeError>("{}: is not defined for {}. Cast to a float of 16 bits or more.", OperationScope::name(),
                  dtype);
}

void check_dtypes(const kernels::Routine& routine, std::span<const Tensor> operands, DType dtype) {
  if (routine.traits().takes_complex) return;
  for (const Tensor& operand : operands) refuse_complex(operand.dtype());
  refuse_complex(dtype);
}

Draft draft_write(const Tensor& base, const Shape& shape, const Layout& region, const Tensor& value) {
  Draft draft(Kind::write, {}, base.dtype(), base.device());
  draft->count = TensorAccess::node(base).count;
  draft->shape = shape;
  draft->replaces_base = true;
  draft.read(value);
  draft.read(base, region);
  return draft;
}

}  // namespace

void require_dtype(DType dtype, Device device) {
  if (device.supports(dtype)) return;
  fail<TypeError>("{}: {} has no {}. Use {}, or another device.", OperationScope::name(), device.name(),
                  dtype, is_complex(dtype) ? complex64 : float32);
}

Tensor allocate(const Shape& shape, DType dtype, Device device) {
  release_finished_pins(&runtime::Backend::of(device));
  Draft draft(Kind::data, shape, dtype, device);
  try {
    if (draft->count > 0) draft->block = draft->queue->allocator().allocate(draft->bytes());
  } catch (const MemoryError& error) {
    fail<MemoryError>("{}: {}", OperationScope::name(), error.what());
  }
  draft->binding = draft->block.binding();
  Tensor x = draft.finish();
  if (Recorder* recorder = Recorder::current(); recorder != nullptr && x.size() > 0)
    recorder->note_allocation(TensorAccess::node(x));
  return x;
}

void upload(const Tensor& x, std::int64_t first, const void* source, std::int64_t count) {
  Node& node = TensorAccess::node(x);
  node.queue->stream().upload(node.binding_at(first), source, count * size_of(node.dtype));
  if (Recorder* recorder = Recorder::current()) recorder->note_upload(node);
}

Tensor positions(const Shape& shape, DType dtype, Device device) {
  return Draft(Kind::position, shape, dtype, device).finish();
}

Tensor apply(const kernels::ElementwiseOp& op, std::span<const Operand> operands, DType operand_dtype,
             DType dtype, const Shape& shape, Device device) {
  if (op.complex_trace == nullptr) refuse_complex(operand_dtype);
  Draft draft(Kind::elementwise, shape, dtype, device);
  draft->op = &op;
  draft->operand_dtype = operand_dtype;
  for (const Operand& operand : operands) {
    if (operand.tensor() != nullptr) {
      require_castable(operand.tensor()->dtype(), operand_dtype);
      draft.read(*operand.tensor());
    } else if (const Scalar number = operand.scalar();
               number.kind() == DTypeKind::complex && operand_dtype != bool_) {
      // A kernel's arguments are real.
      require_castable(complex_dtype_of(operand_dtype), operand_dtype);
      draft.read(make_complex(number.as<double>(), number.imag(), operand_dtype, {}, device));
    } else {
      draft.read_scalar(to_bits(number, real_dtype_of(accumulator_of(operand_dtype))));
    }
  }
  return draft.finish();
}

Tensor cast(const Tensor& x, DType dtype) {
  require_castable(x.dtype(), dtype);
  Draft draft(Kind::cast, x.shape(), dtype, x.device());
  draft.read(x);
  return draft.finish();
}

Tensor make_complex(const Operand& real, const Operand& imaginary, DType dtype, const Shape& shape,
                    Device device) {
  static constexpr kernels::ElementwiseOp op(
      "complex", [](ir::Value a, ir::Value b, ir::Value) { return ir::make_complex(a, b); });
  const std::array parts = {real, imaginary};
  return fusion::apply(op, parts, real_dtype_of(dtype), dtype, shape, device);
}

Tensor reinterpret(const Tensor& x, DType dtype, const Shape& shape, const Layout& layout) {
  const Node& source = TensorAccess::node(x);
  Draft draft(Kind::storage, {source.bytes() / size_of(dtype)}, dtype, x.device());
  draft->viewed = std::make_unique<Tensor>(source.viewed ? *source.viewed : x);
  draft->foreign_buffer = source.foreign_buffer;
  draft->is_read_only = source.is_read_only;
  draft->is_external = source.is_external.load();
  draft->is_volatile = source.is_volatile.load();
  draft.read(x, {{0}});
  return view(draft.finish(), shape, layout.strides, layout.offset);
}

Tensor take_as(const Tensor& result, DType dtype, const Shape& shape) {
  Draft draft(Kind::storage, shape, dtype, result.device());
  draft.read(result, {broadcast_strides({}, {}, shape)});
  return draft.finish();
}

Tensor gather(const Tensor& source, const Tensor& indices, GatherAxis axis) {
  Draft draft(Kind::gather, source.shape(), source.dtype(), source.device());
  draft->geometry = axis;
  draft.read(indices);
  draft.read(source);
  return draft.finish();
}

Tensor reduce(ir::Op combine, kernels::Term term, const Tensor& x, const Tensor& y, const Shape& shape,
              DType dtype) {
  if (combine == ir::Op::minimum || combine == ir::Op::maximum) refuse_complex(x.dtype());
  require_castable(x.dtype(), dtype);
  Draft draft(Kind::reduce, shape, dtype, x.device());
  draft->shape = x.shape();
  draft->combine = combine;
  draft->term = term;
  draft->operand_dtype = x.dtype();
  draft->row_length = x.size() / std::max<std::int64_t>(draft->count, 1);
  draft.read(x);
  if (term != kernels::Term::value) draft.read(y);
  return draft.finish();
}

Tensor contract(const kernels::ContractionGeometry& geometry, const Tensor& a, const Tensor& b,
                const Shape& shape) {
  require_primitive(geometry.dtype);
  Draft draft(Kind::contraction, shape, geometry.dtype, a.device());
  draft->shape = {geometry.batches[0] * geometry.batches[1], geometry.m, geometry.n};
  draft->geometry = geometry;
  for (const Tensor* operand : {&a, &b}) draft.read_operand(*operand);
  return draft.finish();
}

Tensor run(std::shared_ptr<const kernels::Routine> routine, std::span<const Tensor> operands,
           const Shape& shape, DType dtype, Device device) {
  check_dtypes(*routine, operands, dtype);
  Draft draft(Kind::routine, shape, dtype, device);
  draft->shape = routine->traits().epilogue_space.value_or(Shape{1, 1, draft->count});
  expect(element_count(draft->shape) == draft->count, "an epilogue's space is the routine's result");
  draft->routine = std::move(routine);
  for (const Tensor& operand : operands) draft.read_operand(operand);
  return draft.finish();
}

void update(Tensor& x, std::shared_ptr<const kernels::Routine> routine, std::span<const Tensor> operands) {
  check_dtypes(*routine, operands, x.dtype());
  if (x.size() == 0) return;
  const Node& base = TensorAccess::node(x);
  Queue::current(x.device())->flush_readers_of(base);
  Draft draft(Kind::routine, {1, 1, base.count}, x.dtype(), x.device());
  draft->routine = std::move(routine);
  draft->replaces_base = true;
  for (const Tensor& operand : operands) draft.read_operand(operand);
  draft.read_operand(x);
  replace(x, view(draft.finish(), x.shape(), x.strides(), offset_of(x)));
}

Tensor reserve(const Shape& shape, DType dtype, Device device) {
  Draft draft(Kind::storage, shape, dtype, device);
  draft->is_reserved = true;
  return draft.finish();
}

Tensor written_by(const Tensor& result, const Tensor& reserved) {
  Draft draft(Kind::storage, reserved.shape(), reserved.dtype(), reserved.device());
  draft.read(reserved);
  draft.read(result, {broadcast_strides({}, {}, reserved.shape())});
  return draft.finish();
}

Tensor placeholder(DType dtype, Device device) {
  Draft draft(Kind::data, {}, dtype, device);
  draft->is_symbolic = true;
  return draft.finish();
}

void replace(Tensor& x, Tensor value) {
  Node& old = TensorAccess::node(x);
  Node& next = TensorAccess::node(value);
  Recorder* recorder = Recorder::current();
  if (&old != &next && (recorder != nullptr || old.is_watched)) {
    const bool is_followed = old.handles() == 1 && !next.is_watched && next.count == old.count &&
                             value.strides() == x.strides() && offset_of(value) == offset_of(x);
    if (recorder != nullptr) recorder->note_write(old, is_followed);
    if (is_followed && old.is_watched) move_watch(old, next);
    if (!is_followed && recorder == nullptr) ++watch_of(old)->doubts;
  }
  x = std::move(value);
}

std::optional<Tensor> pending_argument(const Tensor& x, std::string_view op) {
  const Node& node = TensorAccess::node(x);
  std::optional<Tensor> argument;
  node.queue->inspect(node, [&] {
    if (node.kind != Kind::elementwise || node.op->name != op || node.op->context != nullptr || x.size() == 0)
      return;
    const Input& input = node.inputs[0];
    Layout map = {x.strides(), offset_of(x)};
    for (int axis = 0; axis < x.ndim(); ++axis) map.strides[axis] *= x.shape()[axis] > 1 ? 1 : 0;
    Layout layout;
    if (input.node && !compose(x.shape(), map, node.shape, input.layout, layout))
      argument = TensorAccess::make(*input.node, x.shape(), layout.strides, layout.offset);
  });
  return argument;
}

bool repeats_elements(const Tensor& x) {
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.strides()[axis] == 0 && x.shape()[axis] > 1) return true;
  }
  return may_overlap(x.shape(), x.strides());
}

bool is_writable(const Tensor& x) {
  const Node& node = TensorAccess::node(x);
  return node.handles() == 1 && !node.is_external && !node.viewed && !repeats_elements(x);
}

void write(Tensor& x, const Shape& shape, const Layout& region, const Tensor& value) {
  if (element_count(shape) == 0) return;
  Queue::current(x.device())->flush_readers_of(TensorAccess::node(x));
  Draft draft = draft_write(x, shape, region, value);
  replace(x, view(draft.finish(), x.shape(), x.strides(), offset_of(x)));
}

Tensor write_through(const Tensor& destination, const Tensor& value) {
  Draft draft =
      draft_write(destination, destination.shape(), {destination.strides(), offset_of(destination)}, value);
  draft->writes_through = true;
  return draft.finish();
}

}  // namespace raddle::fusion
