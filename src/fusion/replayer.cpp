#include "fusion/replayer.h"

#include <algorithm>
#include <map>

#include "core/arithmetic.h"
#include "core/counters.h"
#include "core/trace_span.h"
#include "fusion/queue.h"
#include "kernels/key_writer.h"
#include "raddle/error.h"
#include "runtime/command_list.h"

namespace raddle::fusion {
namespace {

using Role = Tape::Role;

constexpr std::int64_t word_bytes = sizeof(std::int32_t);

runtime::Binding moved(runtime::Binding binding, std::int64_t bytes) {
  binding.offset += bytes;
  return binding;
}

/// The caller's one tensor and the replay's own reference are all that may see the write.
bool is_writable_in_place(const Node& node) {
  return node.references == Node::one_handle + 1 && node.block && !node.is_external && !node.is_shared;
}

}  // namespace

Replayer::Replayer(Tape tape)
    : tape_(std::move(tape)),
      queue_(*tape_.queue),
      launcher_(queue_.backend(), queue_.stream(), queue_.allocator()),
      fixes_addresses_(queue_.backend().capabilities().replays) {}

bool Replayer::is_on_current_stream() const {
  return Queue::current(queue_.backend().device()).get() == &queue_;
}

bool Replayer::find_tensors(std::span<const Tensor> arguments, std::vector<Found>& found) const {
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Tape::Buffer& buffer = tape_.buffers[i];
    auto& [node, start] = found[i];
    if (buffer.role == Role::host && !buffer.host.can_run()) return false;
    if (buffer.role != Role::argument && buffer.role != Role::outside) continue;
    node = buffer.role == Role::argument ? NodeRef(&TensorAccess::node(arguments[buffer.argument]))
                                         : watched_node(*buffer.watch);
    if (!node) return false;
    submit(*node);
    queue_.order_after(*node);
    start = buffer.role == Role::argument ? memory_of(arguments[buffer.argument]).first : node->binding;
    if (start.memory == nullptr && buffer.bytes > 0) return false;
    if (buffer.role == Role::argument) continue;
    if (node->handles() == 0 || buffer.watch->doubts != buffer.doubts ||
        MemoryClass::of(*node, start) != buffer.memory_class ||
        (buffer.is_written && !is_writable_in_place(*node)))
      return false;
  }
  return true;
}

void Replayer::plan_memory() {
  const runtime::Capabilities& capabilities = queue_.backend().capabilities();
  std::vector<Slot> slots(tape_.buffers.size());
  for (const Tape::Result& result : tape_.results) {
    if (result.buffer >= 0) slots[result.buffer].is_result = true;
  }
  std::vector<const Tape::Step*> last_use(slots.size());
  for (const Tape::Step& step : tape_.steps) {
    for (const Tape::Place place : step.places) last_use[place.buffer] = &step;
  }

  // A temporary takes the smallest block that is idle when it is first written.
  std::vector<runtime::Block> blocks;
  std::multimap<std::int64_t, runtime::Binding> idle;
  const auto is_planned = [&](int buffer) {
    return tape_.buffers[buffer].role == Role::temporary && !slots[buffer].is_result;
  };
  for (const Tape::Step& step : tape_.steps) {
    for (const auto& [buffer, offset] : step.places) {
      if (!is_planned(buffer) || slots[buffer].start.memory != nullptr) continue;
      const std::int64_t bytes = runtime::Allocator::capacity_for(tape_.buffers[buffer].bytes, capabilities);
      const auto fit = idle.lower_bound(bytes);
      if (fit != idle.end() && capabilities.windows_of(fit->first) == capabilities.windows_of(bytes)) {
        slots[buffer].start = idle.extract(fit).mapped();
      } else {
        slots[buffer].start = blocks.emplace_back(queue_.allocator().allocate(bytes)).binding();
      }
    }
    for (const auto& [buffer, offset] : step.places) {
      if (!is_planned(buffer) || last_use[buffer] != &step) continue;
      idle.emplace(slots[buffer].start.size, slots[buffer].start);
      last_use[buffer] = nullptr;
    }
  }

  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Tape::Buffer& buffer = tape_.buffers[i];
    if (buffer.role == Role::constant) slots[i].start = buffer.constant->binding;
    if (buffer.role == Role::argument) slots[i].start = buffer.start;
    if (buffer.role != Role::host && buffer.role != Role::check) continue;
    slots[i].start.offset = bytes;
    bytes += round_up(buffer.bytes, capabilities.is_gpu() ? kernels::piece_bytes : binding_alignment);
  }
  words_.resize(bytes / word_bytes);
  if (bytes > 0) device_words_ = queue_.allocator().allocate(bytes);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Role role = tape_.buffers[i].role;
    if (role == Role::host || role == Role::check)
      slots[i].start = device_words_.binding(slots[i].start.offset);
  }
  temporaries_ = std::move(blocks);
  slots_ = std::move(slots);
}

bool Replayer::has_moved(std::size_t buffer, const Found& found) const {
  const Slot& slot = slots_[buffer];
  if (slot.start.memory != found.start.memory || slot.start.offset != found.start.offset) return true;
  if (queue_.backend().capabilities().has_addresses) return false;
  // A handle that is no address may have been freed, and given to other memory.
  const Watch& watch = *tape_.buffers[buffer].watch;
  return watched_node(watch).get() != found.node.get() || watch.moves != slot.moves;
}

bool Replayer::is_worth_fixing() const {
  // A copy costs the host as much as a launch, and the device about as much for this many bytes.
  constexpr std::int64_t bytes_for_a_launch = 2 << 20;
  std::int64_t cost = 1;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].is_staged || slots_[i].is_result || tape_.buffers[i].role == Role::check)
      cost += 1 + tape_.buffers[i].bytes / bytes_for_a_launch;
  }
  return cost < std::ssize(tape_.steps);
}

void Replayer::place_buffers(std::span<const Found> found) {
  if (slots_.empty()) plan_memory();
  for (std::size_t i = 0; fixes_addresses_ && i < slots_.size(); ++i) {
    if (!found[i].node || slots_[i].is_staged || !has_moved(i, found[i])) continue;
    replay_.reset();
    // An argument that has moved once will again, while a weight or a state seldom does.
    slots_[i].is_staged = tape_.buffers[i].role == Role::argument;
  }
  if (replay_) return;
  fixes_addresses_ = fixes_addresses_ && is_worth_fixing();
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    if (fixes_addresses_ && (slot.is_staged || slot.is_result)) {
      const std::int64_t skipped = tape_.buffers[i].start.offset % binding_alignment;
      if (!slot.block) slot.block = queue_.allocator().allocate(skipped + tape_.buffers[i].bytes);
      slot.start = slot.block.binding(skipped);
    } else if (found[i].node) {
      slot = {.start = found[i].start, .block = {}, .moves = tape_.buffers[i].watch->moves};
    } else {
      slot.block = {};
    }
  }
  if (fixes_addresses_) fix_addresses();
  if (fixes_addresses_ && !replay_) {
    fixes_addresses_ = false;
    place_buffers(found);
  }
}

void Replayer::fix_addresses() {
  if (!workspaces_) workspaces_.emplace(queue_.backend(), true);
  runtime::CommandList commands;
  kernels::Launcher launcher(queue_.backend(), commands, *workspaces_);
  launch_steps(launcher);
  // They count when they run.
  replayed_launches_ = commands.launches();
  counters.kernels_launched -= replayed_launches_;
  if (!commands.is_whole()) return;
  try {
    replay_ = queue_.stream().prepare(commands);
  } catch (const DeviceError&) {
    // Single launches may still work, and otherwise they report the device's state.
  }
}

std::vector<NodeRef> Replayer::allocate_results() {
  std::vector<NodeRef> nodes(slots_.size());
  for (const Tape::Result& result : tape_.results) {
    if (result.buffer < 0 || nodes[result.buffer]) continue;
    Node& node =
        *(nodes[result.buffer] = NodeRef(new Node(tape_.queue, Kind::data, result.dtype, result.count)));
    node.block = queue_.allocator().allocate(tape_.buffers[result.buffer].bytes);
    node.binding = node.block.binding();
    node.ready = true;
    if (!replay_) slots_[result.buffer].start = node.binding;
  }
  return nodes;
}

void Replayer::run_host_steps() {
  bool has_changed = false;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Tape::Buffer& buffer = tape_.buffers[i];
    has_changed |= buffer.role == Role::host || (buffer.role == Role::check && replay_);
    if (buffer.role == Role::host)
      buffer.host.run(
          std::span(words_).subspan(slots_[i].start.offset / word_bytes, buffer.bytes / word_bytes));
  }
  if (has_changed)
    queue_.stream().upload(device_words_.binding(), words_.data(), std::ssize(words_) * word_bytes);
}

void Replayer::launch_steps(kernels::Launcher& launcher, bool is_timed) {
  const auto locate = [&](Tape::Place place) { return moved(slots_[place.buffer].start, place.offset); };
  for (Tape::Step& step : tape_.steps) {
    if (step.variant == nullptr) {
      launcher.stream().copy(locate(step.places[0]), locate(step.places[1]), step.copied_bytes);
      continue;
    }
    std::transform(step.places.begin(), step.places.end(), step.problem.bindings.begin(), locate);
    is_timed ? queue_.clock().launch(step.work, *step.variant, step.problem, launcher)
             : step.variant->launch(step.problem, launcher);
  }
}

Faults Replayer::launch(std::span<const Found> found, std::span<const NodeRef> results, FaultWords& words) {
  runtime::CommandStream& stream = queue_.stream();
  std::vector<std::pair<std::shared_ptr<Fault>, runtime::Binding>> checks;
  run_host_steps();
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Tape::Buffer& buffer = tape_.buffers[i];
    if (replay_ && slots_[i].is_staged) stream.copy(slots_[i].start, found[i].start, buffer.bytes);
    if (buffer.role != Role::check) continue;
    checks.push_back(words.open(buffer.operation, buffer.extent));
    if (!replay_) slots_[i].start = checks.back().second;
  }
  const TraceSpan span("launch", "replay");
  // Only kernels that go out one by one can be timed one by one.
  if (const bool is_timed = KernelClock::is_on(); is_timed || !replay_) {
    launch_steps(launcher_, is_timed);
  } else {
    replay_->launch();
    counters.kernels_launched += replayed_launches_;
  }
  if (replay_) {
    auto check = checks.begin();
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (results[i]) stream.copy(results[i]->binding, slots_[i].start, results[i]->bytes());
      // The next replay may report in the same word before the host has read this one's.
      if (tape_.buffers[i].role == Role::check) stream.copy((check++)->second, slots_[i].start, word_bytes);
    }
  }

  // A caller can then read these results while the next replay runs, and the device never idles.
  const bool marks_results = replay_ && queue_.reads_beside_work();
  const std::shared_ptr<runtime::Marker> marker =
      marks_results || (!checks.empty() && !queue_.is_host()) ? stream.record(false) : nullptr;
  for (const NodeRef& result : results) {
    if (result && marks_results) result->finished = marker;
  }
  for (const auto& [fault, word] : checks) fault->launched(marker);
  words.settle(false);
  Faults faults;
  for (const auto& [fault, word] : checks) faults = merge(faults, faults_of(fault));
  stream.submit();
  return faults;
}

std::optional<std::vector<Tensor>> Replayer::run(std::span<const Tensor> arguments) {
  // Queued work must read a state before the replay writes it.
  queue_.flush();
  std::vector<Found> found(tape_.buffers.size());
  if (!find_tensors(arguments, found)) return std::nullopt;

  std::optional<std::vector<Tensor>> results;
  queue_.run_alone([&](FaultWords& words) {
    std::vector<NodeRef> nodes;
    try {
      place_buffers(found);
      nodes = allocate_results();
    } catch (const MemoryError&) {
      // The function itself holds less at a time.
      return;
    }
    Faults faults;
    try {
      faults = launch(found, nodes, words);
    } catch (const std::exception&) {
      faults = current_failure("capture");
    }
    for (const Found& input : found) {
      if (input.node && input.node->faults) faults = merge(faults, input.node->faults);
    }
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (tape_.buffers[i].is_written) {
        found[i].node->faults = faults;
        found[i].node->finished = nullptr;
      }
      if (nodes[i]) nodes[i]->faults = faults;
    }
    results.emplace();
    for (const Tape::Result& result : tape_.results) {
      Tensor& x = results->emplace_back();
      if (!result.is_defined) continue;
      const NodeRef node = result.buffer >= 0 ? nodes[result.buffer]
                                              : NodeRef(new Node(tape_.queue, Kind::data, result.dtype, 0));
      node->ready = true;
      x = TensorAccess::make(*node, result.shape, result.layout.strides, result.layout.offset);
    }
  });
  return results;
}

}  // namespace raddle::fusion
