#include "fusion/queue.h"

#include <algorithm>

#include "core/fail.h"
#include "fusion/forecast.h"
#include "fusion/fused_reads.h"
#include "fusion/interruption.h"
#include "fusion/operation_scope.h"
#include "fusion/pins.h"
#include "fusion/recorder.h"
#include "kernels/routine.h"
#include "raddle/settings.h"
#include "runtime/forks.h"
#include "runtime/small_reads.h"
#include "tune/choice.h"

namespace raddle::fusion {
namespace {

/// Work is submitted this often, so that the device is busy while the caller queues more.
constexpr int pushes_between_runs = 128;
/// The newest operations then stay behind, since their readers are still to come.
constexpr int lookahead = 40;
constexpr std::size_t most_pending = 512;
/// Under a submission limit, this many may wait before a call does.
constexpr std::size_t most_held_back = 4096;

struct Queues {
  std::mutex mutex;
  std::vector<std::weak_ptr<Queue>> all;
  std::array<std::once_flag, runtime::max_devices> made;
  std::array<std::shared_ptr<Queue>, runtime::max_devices> defaults;
};

Queues& queues() {
  // Never destroyed: tensors may outlive the statics.
  static auto* instance = new Queues;
  return *instance;
}

constinit thread_local std::array<const std::shared_ptr<Queue>*, runtime::max_devices> scoped_queues = {};

bool is_cheap(const Node& node) {
  return node.kind == Kind::position || node.kind == Kind::cast ||
         (node.kind == Kind::elementwise && node.op->flags != kernels::ElementwiseOp::costly);
}

std::exception_ptr cancellation() {
  return std::make_exception_ptr(CancelledError("the work behind this tensor was cancelled."));
}

/// Where one kernel is new, those that follow it mostly are too. `groups` has the last first.
std::unique_ptr<tune::BuildsAhead> compile_ahead(std::span<const Group> groups, runtime::Backend& backend,
                                                 const tune::Dispatcher& dispatcher) {
  if (groups.empty() || threads() == 1) return nullptr;
  std::vector<kernels::Problem> problems;
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    if (group->root->kind != Kind::storage && !group->reads_failed_node())
      problems.push_back(forecast_of(*group, backend.capabilities()).problem);
  }
  auto ahead = std::make_unique<tune::BuildsAhead>(std::move(problems), backend, &dispatcher);
  ahead->builds().start(threads() - 1);
  return ahead;
}

}  // namespace

Queue::Queue(runtime::Backend& backend, std::unique_ptr<runtime::CommandStream> stream)
    : backend_(backend),
      is_host_(backend.capabilities().host_memory),
      stream_(std::move(stream)),
      allocator_(backend),
      planner_(backend.capabilities()),
      executor_(*this) {}

std::shared_ptr<Queue> Queue::create(runtime::Backend& backend,
                                     std::unique_ptr<runtime::CommandStream> stream) {
  std::shared_ptr<Queue> queue(new Queue(backend, std::move(stream)), [](const Queue* unused) {
    if (!runtime::is_inherited(unused->backend_)) delete unused;
  });
  const std::lock_guard lock(queues().mutex);
  std::erase_if(queues().all, [](const std::weak_ptr<Queue>& other) { return other.expired(); });
  queues().all.push_back(queue);
  return queue;
}

const std::shared_ptr<Queue>& Queue::current(Device device) {
  runtime::Backend& backend = runtime::Backend::of(device);
  runtime::refuse_inherited(backend);
  if (const std::shared_ptr<Queue>* scoped = scoped_queues[backend.id()]) return *scoped;
  std::shared_ptr<Queue>& queue = queues().defaults[backend.id()];
  std::call_once(queues().made[backend.id()], [&] { queue = create(backend, backend.create_stream(true)); });
  return queue;
}

const std::shared_ptr<Queue>* Queue::exchange_current(Device device, const std::shared_ptr<Queue>* queue) {
  return std::exchange(scoped_queues[runtime::Backend::of(device).id()], queue);
}

std::vector<std::shared_ptr<Queue>> Queue::all(const runtime::Backend* backend) {
  std::vector<std::shared_ptr<Queue>> found;
  {
    const std::lock_guard lock(queues().mutex);
    for (const std::weak_ptr<Queue>& entry : queues().all) found.push_back(entry.lock());
  }
  std::erase_if(found, [&](const auto& queue) {
    return !queue || runtime::is_inherited(queue->backend_) ||
           (backend != nullptr && &queue->backend_ != backend);
  });
  return found;
}

void Queue::wait_for(const Queue& other) const {
  if (!is_host_ && &other != this) stream_->wait(*other.stream_->record(false));
}

void Queue::order_after(Node& node) {
  if (node.queue.get() == this) return;
  submit(node);
  node.is_shared = true;
  if (is_host_) return;
  const std::lock_guard lock(node.queue->sharing_mutex_);
  const bool is_reader = std::any_of(node.readers.begin(), node.readers.end(),
                                     [&](const auto& reader) { return reader.get() == this; });
  if (!is_reader || node.is_volatile) wait_for(*node.queue);
  if (!is_reader) node.readers.push_back(shared_from_this());
}

bool Queue::reads_beside_work() const {
  return backend_.capabilities().replays && backend_.capabilities().has_addresses;
}

void Queue::download(void* destination, const Node& node, const runtime::Binding& source,
                     std::int64_t bytes) {
  if (!node.finished || node.is_external) {
    const bool is_small = !is_host_ && bytes > 0 && bytes <= runtime::SmallReads::most_bytes;
    if (auto* reads = is_small ? dynamic_cast<runtime::SmallReads*>(stream_.get()) : nullptr)
      return reads->read(destination, source, bytes, [](auto is_done) { poll_interruptibly(is_done); });
    wait_interruptibly();
    return stream_->download(destination, source, bytes);
  }
  std::call_once(has_reading_stream_, [&] { reading_stream_ = backend_.create_stream(false); });
  poll_interruptibly([&] { return node.finished->done(); });
  node.finished->synchronize();
  reading_stream_->download(destination, source, bytes);
}

void Queue::push(Node& node) {
  node.operation = OperationScope::name();
  bool reads_volatile = false;
  for (const Input& input : node.inputs) {
    if (!input.node) continue;
    order_after(*input.node);
    const Node& memory = input.node->viewed ? TensorAccess::node(*input.node->viewed) : *input.node;
    reads_volatile |= memory.is_volatile;
  }
  {
    const DeferredOwners owners;
    const std::lock_guard lock(mutex_);
    node.is_generated = is_cheap(node);
    const bool is_pointwise = node.kind == Kind::elementwise || node.kind == Kind::cast;
    for (const Input& input : node.inputs) {
      if (!input.node) continue;
      const bool is_pending = !input.node->is_ready();
      node.is_generated &= is_pending && input.node->is_generated;
      if (is_pointwise && is_pending && input.node->count == node.count) {
        node.row_length = std::max(node.row_length, input.node->row_length);
      }
    }
    pending_.emplace_back(&node);
    has_reads_to_fuse_ |= node.routine && node.routine->fuses_reads() != nullptr;
    // The caller of a write still holds its base, which would have to be copied.
    if (++pushes_since_run_ >= pushes_between_runs) {
      const bool one_slice = pacer_.limit > 0 && pending_.size() < most_held_back;
      // The caller hears of it at its next wait, but the queue stays bounded if it does not listen.
      bool was_interrupted = false;
      run({.newest = one_slice || pending_.size() < most_pending ? lookahead : 1,
           .one_slice = one_slice,
           .was_interrupted = pending_.size() < most_held_back ? &was_interrupted : nullptr});
    }
  }
  // The caller of a write through flushes for itself.
  if (reads_volatile && !node.writes_through) OperationScope::flush_at_end(*this);
}

void Queue::flush(const Node* unwanted) noexcept { lock_and_run({.unwanted = unwanted}); }

void Queue::flush_interruptibly() {
  bool was_interrupted = false;
  lock_and_run({.was_interrupted = &was_interrupted});
  if (was_interrupted) throw_interrupted();
}

void Queue::wait_interruptibly() const {
  if (is_host_ || !has_interruption_check()) return;
  const std::unique_ptr<runtime::Marker> end = stream_->record(false);
  poll_interruptibly([&] {
    stream_->submit();
    return end->done();
  });
}

void Queue::lock_and_run(const Extent& extent) noexcept {
  if (runtime::is_inherited(backend_)) return;
  release_finished_pins(&backend_);
  const DeferredOwners owners;
  const std::lock_guard lock(mutex_);
  run(extent);
}

void Queue::cancel() {
  const DeferredOwners owners;
  ++cancellations_;
  const std::lock_guard lock(mutex_);
  --cancellations_;
  fail_all(cancellation());
}

void Queue::set_submission_limit(double seconds) {
  const std::lock_guard lock(mutex_);
  pacer_.limit = seconds;
}

bool Queue::step() {
  const DeferredOwners owners;
  const std::lock_guard lock(mutex_);
  run({.one_slice = true});
  return pacer_.drain(false) && pending_.empty();
}

void Queue::with_plan(FunctionRef<void(std::span<const Group>, const tune::Dispatcher&)> look) {
  const DeferredOwners owners;
  const std::lock_guard lock(mutex_);
  look(plan(nullptr, false), executor_.dispatcher());
  planner_.finish();
}

bool Queue::start_recording(Recorder& recorder) {
  bool is_free = false;
  run_alone([&](FaultWords& /*words*/) {
    is_free = executor_.recorder == nullptr;
    if (is_free) executor_.recorder = &recorder;
  });
  return is_free;
}

void Queue::stop_recording() {
  run_alone([&](FaultWords& /*words*/) { executor_.recorder = nullptr; });
}

void Queue::run_alone(FunctionRef<void(FaultWords&)> work) {
  const DeferredOwners owners;
  const std::lock_guard lock(mutex_);
  run({});
  work(executor_.fault_words());
}

void Queue::flush_readers_of(const Node& node) {
  if (!node.is_shared && node.queue.get() == this) return;
  for (const std::shared_ptr<Queue>& other : all(&backend_)) {
    if (other.get() != this) other->flush();
  }
}

bool Queue::reads(const ByteRange& range) {
  const std::lock_guard lock(mutex_);
  return std::any_of(pending_.begin(), pending_.end(), [&](const NodeRef& node) {
    return std::any_of(node->inputs.begin(), node->inputs.end(), [&](const Input& input) {
      return input.node && input.node->is_ready() &&
             input.node->range_of(0, input.node->count).overlaps(range);
    });
  });
}

void Queue::compact() {
  planner_.finish();
  // Backward, since each node that goes may have been the last reader of an earlier one.
  for (auto node = pending_.rbegin(); node != pending_.rend(); ++node) {
    if (*node && (*node)->is_sole_reference()) *node = {};
  }
  std::erase_if(pending_, [](const NodeRef& node) { return !node; });
  for (int i = 0; i < std::ssize(pending_); ++i) pending_[i]->position = i;
}

std::span<Group> Queue::plan(const Node* unwanted, bool has_single_outputs) {
  if (has_reads_to_fuse_ && fusion_enabled())
    has_reads_to_fuse_ = fuse_reads(pending_, backend_.capabilities());
  compact();
  return planner_.plan(pending_, unwanted, has_single_outputs);
}

bool Queue::run_groups(const Extent& extent, bool has_single_outputs) {
  Pacer* pacer = pacer_.limit > 0 || extent.one_slice ? &pacer_ : nullptr;
  if (pacer != nullptr && !pacer->drain(false) && extent.one_slice) return true;
  const std::span<Group> groups = plan(extent.unwanted, has_single_outputs);
  const auto stop = std::ssize(pending_) - extent.newest;
  const auto end = std::find_if(groups.rbegin(), groups.rend(),
                                [&](const Group& group) { return group.root_position >= stop; });
  std::optional<std::unique_ptr<tune::BuildsAhead>> ahead;
  for (auto group = groups.rbegin(); group != end; ++group) {
    if (!has_single_outputs && group->reads_failed_node()) return false;
    if (pacer != nullptr && !pacer->has_room(*group)) {
      if (extent.one_slice) break;
      pacer->drain(true);
    }
    if (cancellations_.load(std::memory_order_relaxed) > 0) std::rethrow_exception(cancellation());
    if (extent.was_interrupted != nullptr && group != groups.rbegin() && is_interrupted()) {
      *extent.was_interrupted = true;
      break;
    }
    const auto look_ahead = [&]() -> tune::BackgroundBuilds* {
      if (!ahead) ahead = compile_ahead({end.base(), group.base() - 1}, backend_, executor_.dispatcher());
      return *ahead ? &(*ahead)->builds() : nullptr;
    };
    executor_.run(*group, pending_, look_ahead, pacer);
  }
  return true;
}

void Queue::run(const Extent& extent) noexcept {
  pushes_since_run_ = 0;
  const bool is_plain = extent.newest == 0 && extent.unwanted == nullptr && !extent.one_slice &&
                        pacer_.limit == 0 && executor_.recorder == nullptr && !is_observed();
  if (pending_.size() == 1 && is_plain && lone_operations_.try_to_run(pending_[0], planner_))
    return pending_.clear();
  try {
    if (!run_groups(extent, false)) run_groups(extent, true);
    compact();
  } catch (const std::exception&) {
    // It was cancelled, or planning itself failed.
    fail_all(std::current_exception());
  }
}

void Queue::fail_all(std::exception_ptr error) {
  const Faults failure = faults_of(std::make_shared<Fault>(std::move(error)));
  for (const NodeRef& node : pending_) {
    if (!node) continue;
    if (executor_.recorder != nullptr) executor_.recorder->note_failure();
    node->inputs = {};
    node->faults = failure;
    node->ready.store(true, std::memory_order_release);
  }
  planner_.finish();
  pending_.clear();
}

}  // namespace raddle::fusion
