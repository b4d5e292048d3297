#include "raddle/stream.h"

#include <cmath>

#include "core/fail.h"
#include "fusion/interruption.h"
#include "fusion/operation_scope.h"
#include "fusion/pins.h"
#include "fusion/queue.h"
#include "fusion/recorder.h"
#include "runtime/forks.h"

namespace raddle {
namespace {

using fusion::Queue;

/// Queued nodes keep their queue alive, so the last of the caller's handles has to submit them.
std::shared_ptr<Queue> open_queue(Device device, std::unique_ptr<runtime::CommandStream> stream) {
  std::shared_ptr<Queue> queue = Queue::create(runtime::Backend::of(device), std::move(stream));
  return {queue.get(), [queue](Queue* /*same*/) mutable { std::exchange(queue, nullptr)->flush(); }};
}

runtime::Backend& usable_backend(Device device) {
  runtime::refuse_inherited(runtime::Backend::of(device));
  return runtime::Backend::of(device);
}

Queue& usable(const std::shared_ptr<Queue>& queue) {
  runtime::refuse_inherited(queue->backend());
  return *queue;
}

void start_held_commands(const Queue& queue) {
  try {
    queue.stream().submit();
  } catch (const DeviceError&) {
    // The device is gone, which the next read or wait reports.
  }
}

}  // namespace

Event::Event(std::shared_ptr<runtime::Marker> marker, Device device)
    : marker_(std::move(marker)), device_(device) {}

bool Event::done() const {
  runtime::refuse_inherited(runtime::Backend::of(device_));
  return marker_->done();
}

void Event::synchronize() const {
  runtime::refuse_inherited(runtime::Backend::of(device_));
  fusion::poll_interruptibly([&] { return marker_->done(); });
  marker_->synchronize();
}

double Event::seconds_since(const Event& start) const {
  if (start.device_ != device_) {
    fail<ValueError>("seconds_since: the events are on different devices, {} and {}.", start.device_.name(),
                     device_.name());
  }
  start.synchronize();
  synchronize();
  return marker_->seconds_since(*start.marker_);
}

Stream::Stream(std::shared_ptr<Queue> queue) : queue_(std::move(queue)) {}
Stream::Stream(Device device) : queue_(open_queue(device, usable_backend(device).create_stream(false))) {}

Stream Stream::adopt(Device device, void* native_handle) {
  return Stream(open_queue(device, usable_backend(device).adopt_stream(native_handle)));
}

Stream Stream::current(Device device) { return Stream(Queue::current(device)); }

Device Stream::device() const { return queue_->backend().device(); }
void* Stream::native_handle() const { return queue_->stream().native_handle(); }
void Stream::flush() const {
  CallbackScope::refuse("Stream.flush");
  usable(queue_).flush();
  start_held_commands(*queue_);
}

void Stream::synchronize() const {
  const fusion::OperationScope scope("Stream.synchronize");
  usable(queue_).flush_interruptibly();
  queue_->wait_interruptibly();
  queue_->stream().synchronize();
  queue_->clock().collect();
  fusion::release_finished_pins(&queue_->backend());
}

Event Stream::record() const {
  const fusion::OperationScope scope("Stream.record");
  fusion::Recorder::refuse("makes an event.");
  usable(queue_).flush();
  return {queue_->stream().record(true), device()};
}

void Stream::wait(const Event& event) const {
  const fusion::OperationScope scope("Stream.wait");
  fusion::Recorder::refuse("waits for an event.");
  if (event.device_ != device()) return event.synchronize();
  usable(queue_).stream().wait(*event.marker_);
}

void Stream::cancel() const {
  const fusion::OperationScope scope("Stream.cancel");
  usable(queue_).cancel();
}

void Stream::set_submission_limit(double seconds) const {
  const fusion::OperationScope scope("Stream.set_submission_limit");
  if (std::isnan(seconds) || seconds < 0)
    fail<ValueError>("set_submission_limit: {} is not a number of seconds.", seconds);
  queue_->set_submission_limit(seconds);
}

bool Stream::step() const {
  const fusion::OperationScope scope("Stream.step");
  return usable(queue_).step();
}

StreamScope::StreamScope(Stream stream)
    : stream_(std::move(stream)), outer_(Queue::exchange_current(stream_.device(), &stream_.queue_)) {}

StreamScope::~StreamScope() { Queue::exchange_current(stream_.device(), outer_); }

void eval(const Tensor& tensor) {
  const fusion::OperationScope scope("eval");
  fusion::Node& node = fusion::TensorAccess::node(tensor);
  if (Queue& queue = usable(node.queue); !node.is_ready()) queue.flush_interruptibly();
  fusion::raise_failures(node.faults, false);
  start_held_commands(*node.queue);
}

void eval(std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) eval(tensor);
}

void synchronize() {
  const fusion::OperationScope scope("synchronize");
  const std::vector<std::shared_ptr<Queue>> queues = Queue::all();
  for (const std::shared_ptr<Queue>& queue : queues) queue->flush_interruptibly();
  std::exception_ptr failure;
  for (const std::shared_ptr<Queue>& queue : queues) {
    try {
      queue->wait_interruptibly();
      queue->stream().synchronize();
      queue->clock().collect();
      queue->has_reported_failure = false;
    } catch (const DeviceError&) {
      // A lost device fails for ever, which must not keep a program from going on with another.
      if (!queue->has_reported_failure.exchange(true) && !failure) failure = std::current_exception();
    }
  }
  fusion::release_finished_pins();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace raddle
