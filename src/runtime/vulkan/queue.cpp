#include "runtime/vulkan/queue.h"

#include <array>

namespace raddle::runtime::vulkan {
namespace {

/// A submission costs as much as several launches, so commands gather for at least this long.
constexpr std::chrono::microseconds shortest_gathering(50);
constexpr int most_commands = 256;
/// With one batch running and one behind it, the device has no gap, and the next batch may as well grow.
constexpr Serial enough_in_flight = 2;
constexpr std::size_t most_batches = 64;

VkSemaphore create_timeline(Context& context) {
  const VkSemaphoreTypeCreateInfo type{.semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  return context.create<VkSemaphore>(context.vk.vkCreateSemaphore, context.vk.vkDestroySemaphore,
                                     VkSemaphoreCreateInfo{.pNext = &type}, "create a semaphore");
}

}  // namespace

Queue::Queue(Context& context) : context_(context), vk_(context.vk), timeline_(create_timeline(context)) {}

void Queue::open_batch() {
  context_.require_working();
  if (open_.commands != nullptr) return;
  if (batches_.size() >= most_batches) wait_until_reached(batches_.front().serial);
  Batch batch;
  if (!batches_.empty() && batches_.front().serial <= poll()) {
    batch = batches_.front();
    batches_.pop_front();
    context_.check(vk_.vkResetCommandPool(context_.device, batch.pool, 0), "reset a command pool");
  } else {
    const VkCommandPoolCreateInfo pool{.flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                       .queueFamilyIndex = context_.card.queue_family};
    batch.pool = context_.create<VkCommandPool>(vk_.vkCreateCommandPool, vk_.vkDestroyCommandPool, pool,
                                                "create a command pool");
    const VkCommandBufferAllocateInfo request{.commandPool = batch.pool, .commandBufferCount = 1};
    context_.check(vk_.vkAllocateCommandBuffers(context_.device, &request, &batch.commands),
                   "allocate a command buffer");
  }
  const VkCommandBufferBeginInfo begin{.flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  context_.check(vk_.vkBeginCommandBuffer(batch.commands, &begin), "begin a command buffer");
  open_ = batch;
  if (context_.handles.is_adopted)
    barriers_.add(open_.commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, own_stages);
}

Serial Queue::record(std::span<const Access> accesses, FunctionRef<void(VkCommandBuffer)> write) {
  const std::lock_guard lock(mutex_);
  open_batch();
  barriers_.admit(open_.commands, accesses);
  write(open_.commands);
  const Serial serial = submitted_ + 1;
  touches_foreign_memory(accesses) || ++open_commands_ >= most_commands ? submit_batch() : submit_if_due();
  return serial;
}

Serial Queue::record_alone(FunctionRef<void(VkCommandBuffer)> write) {
  const std::lock_guard lock(mutex_);
  open_batch();
  write(open_.commands);
  barriers_.add(open_.commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, own_stages);
  // What follows a timestamp should share its batch, or the time would include the host's.
  gathering_since_ = Clock::now();
  const Serial serial = submitted_ + 1;
  if (++open_commands_ >= most_commands) submit_batch();
  return serial;
}

Serial Queue::latest() {
  const std::lock_guard lock(mutex_);
  return submitted_ + (open_.commands != nullptr ? 1 : 0);
}

VkResult Queue::hand_over(const VkSubmitInfo* foreign, VkFence fence) {
  const Serial serial = submitted_ + 1;
  const VkTimelineSemaphoreSubmitInfo signal{.signalSemaphoreValueCount = 1,
                                             .pSignalSemaphoreValues = &serial};
  const VkSubmitInfo own{.pNext = &signal,
                         .commandBufferCount = foreign == nullptr ? 1U : 0U,
                         .pCommandBuffers = &open_.commands,
                         .signalSemaphoreCount = 1,
                         .pSignalSemaphores = &timeline_};
  // A signal waits for everything that was submitted before it.
  const std::array parts = {foreign != nullptr ? *foreign : own, own};
  std::unique_lock<std::mutex> shared;
  if (context_.handles.queue_mutex != nullptr) shared = std::unique_lock(*context_.handles.queue_mutex);
  const VkResult result =
      vk_.vkQueueSubmit(context_.handles.queue, foreign != nullptr ? 2 : 1, parts.data(), fence);
  if (result == VK_SUCCESS) submitted_ = serial;
  gathering_since_ = Clock::now();
  return result;
}

void Queue::submit_batch() {
  context_.require_working();
  if (open_.commands == nullptr) return;
  barriers_.add(open_.commands, own_stages, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT);
  VkResult result = vk_.vkEndCommandBuffer(open_.commands);
  if (result == VK_SUCCESS) result = hand_over(nullptr, nullptr);
  // Whatever the reason, results that count as computed never will be.
  if (result != VK_SUCCESS) context_.note_loss();
  open_.serial = submitted_;
  batches_.push_back(std::exchange(open_, {}));
  open_commands_ = 0;
  context_.check(result, "submit work");
}

void Queue::submit_if_due() {
  if (open_.commands == nullptr || Clock::now() - gathering_since_ < shortest_gathering) return;
  if (!is_busy()) submit_batch();
}

bool Queue::is_busy() {
  return submitted_ - completed_ >= enough_in_flight && submitted_ - poll() >= enough_in_flight;
}

void Queue::submit_unless_busy() {
  const std::lock_guard lock(mutex_);
  context_.require_working();
  if (open_.commands != nullptr && !is_busy()) submit_batch();
}

void Queue::submit() {
  const std::lock_guard lock(mutex_);
  submit_batch();
}

Serial Queue::submit_foreign(const VkSubmitInfo& work, VkFence fence) {
  const std::lock_guard lock(mutex_);
  submit_batch();
  context_.check(hand_over(&work, fence), "submit the renderer's work");
  return submitted_;
}

Serial Queue::poll() {
  Serial reached = 0;
  VkResult result = vk_.vkGetSemaphoreCounterValue(context_.device, timeline_, &reached);
  // Some drivers tell of a loss only by releasing every waiter.
  if (result == VK_SUCCESS && reached == ~Serial{0}) result = VK_ERROR_DEVICE_LOST;
  context_.check(result, "ask how far the device is");
  Serial known = completed_;
  while (known < reached && !completed_.compare_exchange_weak(known, reached)) {
  }
  return reached;
}

void Queue::wait_until_reached(Serial serial) {
  // A wait that sleeps wakes later than a small kernel ends.
  const Clock::time_point patience = Clock::now() + std::chrono::microseconds(100);
  while (completed_ < serial && Clock::now() < patience) {
    context_.require_working();
    poll();
  }
  // In slices, so that a loss that only another call hears of ends this wait too.
  constexpr std::uint64_t slice_nanoseconds = 100'000'000;
  const VkSemaphoreWaitInfo request{.semaphoreCount = 1, .pSemaphores = &timeline_, .pValues = &serial};
  while (completed_ < serial) {
    context_.require_working();
    context_.check(vk_.vkWaitSemaphores(context_.device, &request, slice_nanoseconds), "wait for the device");
    poll();
  }
}

bool Queue::is_done(Serial serial) {
  if (serial <= completed_) return true;
  const std::lock_guard lock(mutex_);
  context_.require_working();
  if (serial > submitted_) submit_if_due();
  return serial <= submitted_ && serial <= poll();
}

void Queue::wait(Serial serial) {
  // Everything finished before a release, and the process may wait for all of its devices afterwards.
  if (context_.is_released()) return;
  context_.require_working();
  {
    const std::lock_guard lock(mutex_);
    if (serial > submitted_) submit_batch();
  }
  wait_until_reached(serial);
}

void Queue::finish_submitted() noexcept {
  try {
    std::unique_lock lock(mutex_);
    const Serial last = submitted_;
    lock.unlock();
    wait(last);
  } catch (const std::exception&) {
    context_.note_loss();
  }
}

void Queue::finish_quietly() noexcept {
  try {
    finish();
  } catch (const std::exception&) {
    context_.note_loss();
  }
}

}  // namespace raddle::runtime::vulkan
