#include "runtime/vulkan/context.h"

#include "core/fail.h"

namespace raddle::runtime::vulkan {

void Context::require_working() const {
  const State state = state_;
  if (state == State::lost) fail<DeviceError>("vulkan: the device was lost, and its tensors with it.");
  if (state == State::released) {
    fail<DeviceError>("vulkan: the device was released to its renderer, and its tensors with it.");
  }
}

void Context::check(VkResult result, const char* action) {
  if (result == VK_ERROR_DEVICE_LOST) note_loss();
  vulkan::check(result, action);
}

void Context::note_loss() {
  State expected = State::working;
  state_.compare_exchange_strong(expected, State::lost);
}

void Context::release() {
  state_ = State::released;
  const std::lock_guard lock(mutex_);
  for (; !destroyers_.empty(); destroyers_.pop_back()) destroyers_.back()();
}

}  // namespace raddle::runtime::vulkan
