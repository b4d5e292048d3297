// Queues, command buffers and events.

#include "metal_stand_in/queue.h"

#include <chrono>
#include <map>

#include "metal_stand_in/device.h"

namespace metal_stand_in {

struct Queue final : Object {
  ~Queue() override {
    require(committed.empty(), "a queue was released before its work had been waited for");
  }

  std::deque<std::shared_ptr<CommandBuffer>> committed;
};

namespace {

constexpr int polls_until_done = 100;
constexpr std::size_t most_in_queue = 64;

struct Event final : Object {
  std::uint64_t value = 0;
  /// The command buffers that will signal each value.
  std::map<std::uint64_t, std::weak_ptr<Object>> signals;
};

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void run_through(CommandBuffer& last) {
  require(last.status != CommandBuffer::open, "a wait for an uncommitted command buffer would never end");
  while (last.status == CommandBuffer::committed) {
    const std::shared_ptr<Queue> queue = last.queue.lock();
    const std::shared_ptr<CommandBuffer> first = queue->committed.front();
    require(first->start_time == 0, "command buffers wait for each other");
    first->start_time = now();
    for (; !first->commands.empty(); first->commands.pop_front()) {
      if (!settings().gpu_faults) first->commands.front()();
    }
    first->end_time = now();
    first->status = settings().gpu_faults ? CommandBuffer::failed : CommandBuffer::completed;
    queue->committed.pop_front();
  }
}

void await(Event& event, std::uint64_t value) {
  if (event.value >= value) return;
  const auto signal = event.signals.lower_bound(value);
  if (const auto buffer = signal != event.signals.end() ? signal->second.lock() : nullptr)
    run_through(static_cast<CommandBuffer&>(*buffer));
  require(event.value >= value, "a wait for an event would never end");
}

void define_events() {
  define("newSharedEvent", [](Device& /*self*/) { return owned(std::make_shared<Event>()); });
  define("setSignaledValue:",
         [](Event& self, std::uint64_t value) { self.value = std::max(self.value, value); });
  define("encodeSignalEvent:value:", [](CommandBuffer& self, Id id, std::uint64_t value) {
    self.require_free();
    const auto event = find<Event>(id);
    event->signals[value] = self.weak_from_this();
    self.commands.emplace_back([event, value] {
      event->value = std::max(event->value, value);
      event->signals.erase(value);
    });
  });
  define("encodeWaitForEvent:value:", [](CommandBuffer& self, Id id, std::uint64_t value) {
    self.require_free();
    self.commands.emplace_back([event = find<Event>(id), value] { await(*event, value); });
  });
}

}  // namespace

void define_commands() {
  define_events();
  define_encoders();
  define("newCommandQueue", [](Device& /*self*/) { return owned(std::make_shared<Queue>()); });
  define("commandBuffer", [](Queue& self) {
    require(self.committed.size() < most_in_queue, "a full queue would block");
    const auto buffer = std::make_shared<CommandBuffer>();
    buffer->queue = std::static_pointer_cast<Queue>(self.shared_from_this());
    return autoreleased(buffer);
  });
  define("commit", [](CommandBuffer& self) {
    self.require_free();
    self.status = CommandBuffer::committed;
    self.queue.lock()->committed.push_back(std::static_pointer_cast<CommandBuffer>(self.shared_from_this()));
    ++counts().commits;
  });
  define("waitUntilCompleted", [](CommandBuffer& self) { run_through(self); });
  define("status", [](CommandBuffer& self) -> UInteger {
    if (self.status == CommandBuffer::committed && ++self.polls > polls_until_done) run_through(self);
    return self.status;
  });
  define("error", [](CommandBuffer& self) {
    return self.status == CommandBuffer::failed ? error("Caused GPU Address Fault Error") : Id::nil;
  });
  define("GPUStartTime", [](CommandBuffer& self) { return self.start_time; });
  define("GPUEndTime", [](CommandBuffer& self) { return self.end_time; });
}

}  // namespace metal_stand_in
