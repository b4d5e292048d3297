// The public operations: they check their arguments, and bring tensors into the form that the libraries take.

#include <limits>

#include "core/fail.h"
#include "core/layout.h"
#include "fusion/graph.h"
#include "fusion/queue.h"
#include "fusion/recorder.h"
#include "interop/distributed/exchange_routine.h"
#include "interop/distributed/job.h"
#include "raddle/cast.h"
#include "raddle/creation.h"
#include "raddle/manipulation.h"

namespace raddle::distributed {

struct GroupAccess {
  static interop::Communicator& communicator(const Group& group) { return *group.communicator_; }
};

namespace {

using fusion::OperationScope;
using interop::Exchange;
using Kind = Exchange::Kind;

/// A value, even where `x` is memory that its owner may change.
Tensor kept(const Tensor& x) { return fusion::TensorAccess::node(x).is_volatile ? copy(x) : x; }

void check_rank(const char* role, int rank, const Group& group) {
  if (rank < 0 || rank >= group.size()) {
    fail<ValueError>("{}: the {} is {}, but the group's ranks are 0 to {}.", OperationScope::name(), role,
                     rank, group.size() - 1);
  }
}

void check_peer(const char* role, int rank, const Group& group) {
  check_rank(role, rank, group);
  if (rank == group.rank())
    fail<ValueError>("{}: the {} is this rank, {}.", OperationScope::name(), role, rank);
}

/// `shape` is that of this rank's result, and `parts` how many times `x` holds what goes to one rank.
Tensor exchanged(const Group& group, Exchange exchange, const Tensor& x, int parts, const Shape& shape) {
  interop::Communicator& communicator = GroupAccess::communicator(group);
  if (x.size() == 0) return zeros(shape, x.dtype(), x.device());
  if (!communicator.has_mpi()) return reshape(kept(x), shape);
  exchange.bytes = x.size() / parts * size_of(x.dtype());
  return submit_exchange(communicator, exchange, contiguous(x), shape, x.dtype(), x.device());
}

/// A view with one more axis in front, along which lie the equal parts of `axis`.
Tensor parts_first(const Tensor& x, int axis, const Group& group) {
  if (x.shape(axis) % group.size() != 0) {
    fail<ValueError>("{}: axis {} of shape {} does not divide among {} ranks.", OperationScope::name(), axis,
                     x.shape(), group.size());
  }
  Shape shape = {group.size()};
  Strides strides = {x.shape(axis) / group.size() * x.strides()[axis]};
  for (int i = 0; i < x.ndim(); ++i) {
    shape.push_back(x.shape(i) / (i == axis ? group.size() : 1));
    strides.push_back(x.strides()[i]);
  }
  return fusion::view(x, shape, strides, fusion::offset_of(x));
}

/// The reverse.
Tensor parts_joined(const Tensor& parts, int axis) {
  Shape shape;
  for (int i = 1; i < parts.ndim(); ++i)
    shape.push_back(parts.shape(i) * (i == axis + 1 ? parts.shape(0) : 1));
  return reshape(moveaxis(parts, 0, axis), shape);
}

void check_reduction(DType dtype, Reduction reduction) {
  const bool is_extreme = reduction == Reduction::max || reduction == Reduction::min;
  const char* need = nullptr;
  if (is_complex(dtype) && (is_extreme || reduction == Reduction::prod)) need = "takes only sum and mean";
  if (is_integer(dtype) && reduction == Reduction::mean) need = "has no mean. Cast it to a float";
  if (dtype == bool_ && !is_extreme) need = "takes only max and min. Cast it to count";
  if (need != nullptr) fail<TypeError>("{}: {} {}.", OperationScope::name(), dtype, need);
}

/// Flips a negative float's other bits, which makes its bits sort as it does, and is its own reverse.
Tensor in_order(const Tensor& bits, std::int64_t greatest) { return where(bits < 0, bits ^ greatest, bits); }

/// Only 32- and 64-bit signed integers and floats travel. The libraries lack some of the others, add 16-bit
/// floats in 16 bits, saturate narrow integers, or let the order of the ranks decide whether a NaN wins.
Tensor reduced(const Group& group, Kind kind, const Tensor& x, Reduction reduction, const Shape& shape) {
  check_reduction(x.dtype(), reduction);
  const bool is_wide = size_of(real_dtype_of(x.dtype())) == 8;
  const DType integers = is_wide ? int64 : int32;
  const std::int64_t greatest =
      is_wide ? std::numeric_limits<std::int64_t>::max() : std::numeric_limits<std::int32_t>::max();
  const auto combine = [&](const Tensor& values) {
    return exchanged(group,
                     {.kind = kind,
                      .numbers = is_integer(values.dtype()) ? integers : real_dtype_of(values.dtype()),
                      .reduction = reduction == Reduction::mean ? Reduction::sum : reduction},
                     values, kind == Kind::all_reduce ? 1 : group.size(), shape);
  };
  const Tensor values = size_of(x.dtype()) >= 4 ? x : astype(x, is_floating(x.dtype()) ? float32 : int32);
  const bool is_extreme = reduction == Reduction::max || reduction == Reduction::min;
  Tensor result;
  if (is_extreme && is_floating(values.dtype())) {
    // Both ends of the integers stand for a NaN.
    const Tensor keys = where(isnan(values), reduction == Reduction::max ? greatest : -greatest - 1,
                              in_order(bitcast(values, integers), greatest));
    result = bitcast(in_order(combine(keys), greatest), values.dtype());
  } else if (is_extreme && kind_of(values.dtype()) == DTypeKind::unsigned_integer) {
    result = bitcast(combine(bitcast(values, integers) ^ (-greatest - 1)) ^ (-greatest - 1), values.dtype());
  } else {
    result = combine(values);
  }
  if (reduction == Reduction::mean) result = result / group.size();
  return result.dtype() == x.dtype() ? result : astype(result, x.dtype());
}

}  // namespace

Group Group::world() { return Group(&interop::world_communicator()); }
int Group::rank() const { return communicator_->rank; }
int Group::size() const { return communicator_->size; }
int Group::local_rank() const { return communicator_->local_rank; }
int Group::local_size() const { return communicator_->local_size; }

Group Group::split(int color) const {
  const OperationScope scope("Group.split");
  fusion::Recorder::refuse("makes a group.");
  if (color < 0) fail<ValueError>("Group.split: the color is {}, but cannot be negative.", color);
  return communicator_->has_mpi() ? Group(&split_communicator(*communicator_, color)) : *this;
}

std::string Group::connect(Device device) const {
  const OperationScope scope("Group.connect");
  const fusion::Queue& queue = *fusion::Queue::current(device);
  return std::string(communicator_->has_mpi() ? communicator_->connect(queue.backend(), queue.stream())
                                              : "none");
}

void Group::barrier() const {
  const OperationScope scope("Group.barrier");
  fusion::Recorder::refuse("waits on the host.");
  if (communicator_->has_mpi()) communicator_->barrier();
}

Tensor all_reduce(const Tensor& x, Reduction reduction, const Group& group) {
  const OperationScope scope("all_reduce");
  return reduced(group, Kind::all_reduce, x, reduction, x.shape());
}

Tensor reduce_scatter(const Tensor& x, Reduction reduction, int axis, const Group& group) {
  const OperationScope scope("reduce_scatter");
  axis = normalize_axis("reduce_scatter", axis, x.ndim());
  Shape shape = x.shape();
  shape[axis] /= group.size();
  return reduced(group, Kind::reduce_scatter, parts_first(x, axis, group), reduction, shape);
}

Tensor all_gather(const Tensor& x, int axis, const Group& group) {
  const OperationScope scope("all_gather");
  const Tensor own = expand_dims(x.ndim() == 0 ? expand_dims(x) : x);
  axis = normalize_axis("all_gather", axis, own.ndim() - 1);
  Shape shape = own.shape();
  shape[0] = group.size();
  return parts_joined(exchanged(group, {.kind = Kind::all_gather}, own, 1, shape), axis);
}

Tensor all_to_all(const Tensor& x, int axis, const Group& group) {
  const OperationScope scope("all_to_all");
  axis = normalize_axis("all_to_all", axis, x.ndim());
  const Tensor parts = parts_first(x, axis, group);
  return parts_joined(exchanged(group, {.kind = Kind::all_to_all}, parts, group.size(), parts.shape()), axis);
}

Tensor broadcast(const Tensor& x, int root, const Group& group) {
  const OperationScope scope("broadcast");
  check_rank("root", root, group);
  const Device device = x.device();
  interop::Communicator& communicator = GroupAccess::communicator(group);
  if (x.size() == 0 || !communicator.has_mpi()) return kept(x);
  const Exchange exchange = {.kind = Kind::broadcast, .bytes = x.size() * size_of(x.dtype()), .peer = root};
  if (group.rank() != root) return submit_exchange(communicator, exchange, {}, x.shape(), x.dtype(), device);
  submit_exchange(communicator, exchange, contiguous(x), std::nullopt, x.dtype(), device);
  return kept(x);
}

void send(const Tensor& x, int destination, const Group& group) {
  const OperationScope scope("send");
  check_peer("destination", destination, group);
  const Device device = x.device();
  if (x.size() == 0) return;
  submit_exchange(GroupAccess::communicator(group),
                  {.kind = Kind::send, .bytes = x.size() * size_of(x.dtype()), .peer = destination},
                  contiguous(x), std::nullopt, x.dtype(), device);
}

Tensor receive(const Shape& shape, DType dtype, int source, Device device, const Group& group) {
  const OperationScope scope("receive");
  check_peer("source", source, group);
  fusion::require_dtype(dtype, device);
  const std::int64_t count = validate_shape("receive", shape);
  if (count == 0) return zeros(shape, dtype, device);
  return submit_exchange(GroupAccess::communicator(group),
                         {.kind = Kind::receive, .bytes = count * size_of(dtype), .peer = source}, {}, shape,
                         dtype, device);
}

}  // namespace raddle::distributed
