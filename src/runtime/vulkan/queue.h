#pragma once

#include <chrono>
#include <deque>
#include <span>

#include "runtime/vulkan/barriers.h"

namespace raddle::runtime::vulkan {

/// A submission's number, which the timeline semaphore reaches when it has finished.
using Serial = std::uint64_t;

/// Gathers the commands of all of a device's streams into batches, in order, and submits them.
class Queue {
 public:
  explicit Queue(Context& context);

  /// Lets `write` add a command, after a barrier if it conflicts with one since the last.
  Serial record(std::span<const Access> accesses, FunctionRef<void(VkCommandBuffer)> write);
  /// Lets `write` add a command that comes between all those before and all those after.
  Serial record_alone(FunctionRef<void(VkCommandBuffer)> write);
  /// Of the last command so far.
  Serial latest();

  void submit();
  void submit_unless_busy();
  /// Submits a renderer's work after Raddle's.
  Serial submit_foreign(const VkSubmitInfo& work, VkFence fence);

  bool is_done(Serial serial);
  void wait(Serial serial);
  void finish() { wait(latest()); }
  /// For clean-up: a device that fails here runs nothing more.
  void finish_quietly() noexcept;
  /// The same without the open batch, for `exit`, where layers can take no more commands.
  void finish_submitted() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  struct Batch {
    VkCommandPool pool = nullptr;
    VkCommandBuffer commands = nullptr;
    Serial serial = 0;
  };

  // These need the lock.
  void open_batch();
  void submit_batch();
  void submit_if_due();
  bool is_busy();
  VkResult hand_over(const VkSubmitInfo* foreign, VkFence fence);

  Serial poll();
  void wait_until_reached(Serial serial);

  Context& context_;
  const Api& vk_;
  VkSemaphore timeline_;
  std::atomic<Serial> completed_ = 0;

  std::mutex mutex_;
  Serial submitted_ = 0;
  Clock::time_point gathering_since_;
  std::deque<Batch> batches_;  ///< Submitted ones, oldest first.
  Batch open_;
  int open_commands_ = 0;
  Barriers barriers_{vk_};
};

}  // namespace raddle::runtime::vulkan
