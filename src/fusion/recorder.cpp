#include "fusion/recorder.h"

#include <algorithm>
#include <cstring>

#include "core/format.h"
#include "fusion/graph.h"
#include "fusion/queue.h"

namespace raddle::fusion {
namespace {

using Role = Tape::Role;

constexpr const char* keeps_a_tensor =
    "the function keeps a tensor that it made or was given. Return it, or write it into one that exists.";

Tensor copied(const Tensor& x) { return cast(x, x.dtype()); }

}  // namespace

Recorder::Recorder() : mark_(std::make_shared<char>()) { current_ = this; }

Recorder::~Recorder() {
  current_ = nullptr;
  detach();
  for (const std::shared_ptr<Watch>& watch : doubted_) ++watch->doubts;
  for (auto& [stand_in, argument] : arguments_) {
    if (!stand_in || stand_in->is_sole_reference()) continue;
    // It outlives the call, so it must keep the argument from being written in place.
    const Node& node = TensorAccess::node(argument);
    stand_in->viewed = std::make_unique<Tensor>(node.viewed ? *node.viewed : argument);
  }
}

void Recorder::detach() {
  if (std::exchange(is_attached_, false)) tape_.queue->stop_recording();
}

void Recorder::refuse(const char* does) {
  if (current_ != nullptr) current_->add_obstacle(text("{} {}", OperationScope::name(), does));
}

void Recorder::add_obstacle(std::string obstacle) {
  const std::lock_guard lock(mutex_);
  if (obstacle_.empty()) obstacle_ = std::move(obstacle);
}

int Recorder::add_buffer(Tape::Buffer buffer) {
  tape_.buffers.push_back(std::move(buffer));
  return static_cast<int>(tape_.buffers.size()) - 1;
}

int Recorder::buffer_of(Node& node) {
  if (has_made(node)) {
    if (node.recorded_buffer >= 0) return node.recorded_buffer;
    add_obstacle("some of the function's work ran on another stream.");
    return add_buffer({});
  }
  std::shared_ptr<Watch> watch = watch_of(node);
  const auto [known, is_new] = outside_.try_emplace(watch.get(), tape_.buffers.size());
  if (is_new) {
    add_buffer({.role = Role::outside,
                .bytes = node.bytes(),
                .start = node.binding,
                .watch = watch,
                .memory_class = MemoryClass::of(node, node.binding),
                .doubts = watch->doubts});
  }
  return known->second;
}

int Recorder::check_buffer(const char* operation, std::int64_t extent) {
  const auto same = std::find_if(tape_.buffers.begin(), tape_.buffers.end(), [&](const Tape::Buffer& buffer) {
    return buffer.role == Role::check && buffer.extent == extent &&
           std::strcmp(buffer.operation, operation) == 0;
  });
  if (same != tape_.buffers.end()) return static_cast<int>(same - tape_.buffers.begin());
  return add_buffer(
      {.role = Role::check, .bytes = sizeof(std::int32_t), .operation = operation, .extent = extent});
}

void Recorder::add_copy(int to, int from, std::int64_t bytes) {
  tape_.steps.push_back({.places = {{to}, {from}}, .copied_bytes = bytes});
}

Tensor Recorder::stand_in_for(const Tensor& argument, std::size_t index) {
  Node& node = TensorAccess::node(argument);
  const std::shared_ptr<Queue>& queue = Queue::current(argument.device());
  queue->order_after(node);
  const bool is_empty = argument.size() == 0;
  const Reach reach = reach_of(argument.shape(), argument.strides());
  const NodeRef alias(
      new Node(queue->shared_from_this(), Kind::data, node.dtype, is_empty ? 0 : reach.count()));
  alias->binding = memory_of(argument).first;
  alias->faults = node.faults;
  alias->foreign_buffer = node.foreign_buffer;
  alias->is_read_only = node.is_read_only;
  alias->ready = true;
  note_draft(*alias);
  arguments_.resize(index + 1);
  arguments_[index] = {alias, argument};
  const std::lock_guard lock(mutex_);
  alias->recorded_buffer = add_buffer({.role = Role::argument,
                                       .bytes = alias->bytes(),
                                       .start = alias->binding,
                                       .argument = index,
                                       .watch = watch_of(node)});
  return TensorAccess::make(*alias, argument.shape(), argument.strides(), is_empty ? 0 : -reach.first);
}

bool Recorder::stands_in(const Tensor& x, std::size_t index) const {
  if (!x.defined() || index >= arguments_.size()) return false;
  const auto& [stand_in, argument] = arguments_[index];
  return &TensorAccess::node(x) == stand_in.get() && x.shape() == argument.shape() &&
         x.strides() == argument.strides();
}

Tensor Recorder::run_on_host(HostStep step, int words, Device device) {
  Tensor result = allocate({words}, int32, device);
  Node& node = TensorAccess::node(result);
  std::vector<std::int32_t> values(words);
  step.run(values);
  node.queue->stream().upload(node.binding, values.data(), node.bytes());
  const std::lock_guard lock(mutex_);
  Tape::Buffer& buffer = tape_.buffers[node.recorded_buffer];
  buffer.role = Role::host;
  buffer.host = std::move(step);
  uploads_.emplace_back(&node);
  return result;
}

void Recorder::note_draft(Node& node) {
  node.recording = mark_;
  if (!tape_.queue) {
    tape_.queue = node.queue;
    is_attached_ = node.queue->start_recording(*this);
    if (!is_attached_) add_obstacle("another thread was recording on the same stream.");
  }
  if (node.queue != tape_.queue) add_obstacle("the function works on more than one stream or device.");
}

void Recorder::note_allocation(Node& node) {
  const std::lock_guard lock(mutex_);
  node.recorded_buffer = add_buffer({.bytes = node.bytes()});
}

void Recorder::note_upload(Node& node) {
  const std::lock_guard lock(mutex_);
  Tape::Buffer& buffer = tape_.buffers[node.recorded_buffer];
  if (std::exchange(buffer.role, Role::constant) == Role::constant) return;
  buffer.constant = NodeRef(&node);
  uploads_.emplace_back(&node);
}

void Recorder::note_shared_memory(Node& from, Node& to) {
  const std::lock_guard lock(mutex_);
  to.recorded_buffer = buffer_of(from);
}

void Recorder::note_failure() { add_obstacle("an operation failed."); }

void Recorder::note_write(Node& old, bool is_followed) {
  if (has_made(old)) return;
  // Its watch must exist to be moved, and the node's memory to be described.
  submit(old);
  const std::lock_guard lock(mutex_);
  if (is_followed) {
    buffer_of(old);
  } else {
    doubted_.push_back(watch_of(old));
  }
}

bool Recorder::may_donate(Node& input, Node& output) {
  const std::lock_guard lock(mutex_);
  const Tape::Buffer& buffer = tape_.buffers[buffer_of(input)];
  return buffer.role == Role::temporary || (output.is_watched && watch_of(output) == buffer.watch);
}

void Recorder::note_group(const Lowering& lowered, const kernels::Variant& variant, const KernelWork& work) {
  const std::lock_guard lock(mutex_);
  const kernels::Problem& problem = lowered.problem;
  std::vector<Tape::Place> places(problem.bindings.size());
  const auto place = [&](int binding, int buffer) {
    places[binding] = {buffer, problem.bindings[binding].offset - tape_.buffers[buffer].start.offset};
  };
  for (int i = 0; i < std::ssize(lowered.sources); ++i) {
    if (lowered.sources[i].node) place(i, buffer_of(*lowered.sources[i].node));
  }
  for (const kernels::Step& step : problem.steps) {
    if (step.fault < 0) continue;
    places[step.fault] = {
        check_buffer(lowered.sources[step.fault].operation, lowered.sources[step.fault].extent)};
  }
  for (std::size_t i = 0; i < lowered.outputs.size(); ++i) {
    const auto& [node, base, offset] = lowered.outputs[i];
    if (!has_made(*node)) return add_obstacle("another thread's work was fused with the function's.");
    // An output that took over an input's memory has the same binding.
    Node* giver = base && base->binding.memory == node->binding.memory ? base.get() : nullptr;
    for (const Lowering::Source& source : lowered.sources) {
      if (source.node && source.node->binding.memory == node->binding.memory) giver = source.node.get();
    }
    node->recorded_buffer = giver != nullptr ? buffer_of(*giver) : add_buffer({.bytes = node->bytes()});
    if (giver == nullptr && base) add_copy(node->recorded_buffer, buffer_of(*base), node->bytes());
    place(problem.accesses[problem.stores[i].access].binding, node->recorded_buffer);
  }
  if (obstacle_.empty()) tape_.steps.push_back({&variant, problem, std::move(places), 0, work});
}

bool Recorder::is_plain_result(const Tensor& x) {
  const Node& node = TensorAccess::node(x);
  if (!has_made(node) || node.viewed || node.is_watched) return false;
  const std::lock_guard lock(mutex_);
  return !node.is_ready() || node.recorded_buffer < 0 ||
         tape_.buffers[node.recorded_buffer].role == Role::temporary;
}

std::int64_t Recorder::settle_outside_tensors() {
  std::int64_t written = 0;
  for (const auto& [watch, index] : outside_) {
    Tape::Buffer& buffer = tape_.buffers[index];
    const NodeRef node = watched_node(*watch);
    if (!node || node->handles() == 0) {
      add_obstacle("the function replaces a tensor that it reads. Change that in place, or pass it in.");
      continue;
    }
    const auto is_argument_too = [&](const auto& argument) {
      return argument.first &&
             argument.first->range_of(0, argument.first->count).overlaps(node->range_of(0, node->count));
    };
    if (std::any_of(arguments_.begin(), arguments_.end(), is_argument_too))
      add_obstacle("the function also reaches for one of its arguments by another name.");
    if (!has_made(*node)) continue;
    if (node->handles() > 1) add_obstacle(keeps_a_tensor);
    buffer.is_written = true;
    if (node->recorded_buffer != index) add_copy(index, node->recorded_buffer, buffer.bytes);
    ++written;
  }
  return written;
}

std::int64_t Recorder::describe_results(std::span<const Tensor> results) {
  std::unordered_map<const Node*, std::uint64_t> handles;
  for (const Tensor& x : results) {
    Tape::Result& result = tape_.results.emplace_back();
    if (!x.defined()) continue;
    const Node& node = TensorAccess::node(x);
    ++handles[&node];
    result = {true, node.recorded_buffer, node.dtype, node.count, x.shape(), {x.strides(), offset_of(x)}};
    if (node.count > 0 && (result.buffer < 0 || tape_.buffers[result.buffer].role != Role::temporary))
      add_obstacle("a result has no memory of its own.");
  }
  const auto is_kept = [](const auto& entry) { return entry.first->handles() != entry.second; };
  if (std::any_of(handles.begin(), handles.end(), is_kept)) add_obstacle(keeps_a_tensor);
  return std::ssize(handles);
}

std::optional<Tape> Recorder::finish(std::span<Tensor> results) {
  for (Tensor& x : results) {
    if (x.defined() && !is_plain_result(x)) x = copied(x);
  }
  current_ = nullptr;
  detach();
  if (!tape_.queue) add_obstacle("the function computes nothing.");
  if (!obstacle_.empty()) return std::nullopt;

  std::int64_t expected = settle_outside_tensors() + describe_results(results);
  const auto count_held = [&](const NodeRef& node) {
    if (!node) return;
    if (node->handles() > 0) add_obstacle(keeps_a_tensor);
    ++expected;
  };
  for (const auto& argument : arguments_) count_held(argument.first);
  for (const NodeRef& node : uploads_) count_held(node);
  if (mark_.use_count() - 1 != expected) add_obstacle(keeps_a_tensor);
  if (!obstacle_.empty()) return std::nullopt;
  // No tensor that was written in a copy has outlived the call.
  doubted_.clear();
  return std::move(tape_);
}

}  // namespace raddle::fusion
