#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/vulkan/card.h"

namespace raddle::runtime::vulkan {

/// A logical device, and the one queue that Raddle uses on it.
struct DeviceHandles {
  VkDevice device = nullptr;
  VkQueue queue = nullptr;
  bool is_adopted = false;
  std::mutex* queue_mutex = nullptr;  ///< A renderer's, if it has one.
};

/// A device's functions, whether it still works, and the objects that last as long as it does.
class Context {
 public:
  Context(const Api& instance, const Card& for_card, const DeviceHandles& given)
      : vk(instance), card(for_card), handles(given), device(given.device) {
    vk.bind(device);
  }

  /// Throws DeviceError if the device was lost or released.
  void require_working() const;
  bool is_released() const { return state_ == State::released; }
  /// As the free function. After a loss, nothing more is asked of the device.
  void check(VkResult result, const char* action);
  void note_loss();

  /// Makes an object that `release` destroys.
  template <typename Handle, typename Request, typename Create, typename Destroy>
  Handle create(Create create_function, Destroy destroy, const Request& request, const char* action) {
    require_working();
    Handle handle = nullptr;
    check(create_function(device, &request, nullptr, &handle), action);
    keep(handle, destroy);
    return handle;
  }

  template <typename Handle, typename Destroy>
  void keep(Handle handle, Destroy destroy) {
    const std::lock_guard lock(mutex_);
    destroyers_.emplace_back([this, handle, destroy] { destroy(device, handle, nullptr); });
  }

  /// The device must have finished with the objects.
  void release();

  Api vk;
  const Card& card;
  const DeviceHandles handles;
  VkDevice device;

 private:
  enum class State : std::uint8_t { working, lost, released };

  std::atomic<State> state_ = State::working;
  std::mutex mutex_;
  std::vector<std::function<void()>> destroyers_;
};

}  // namespace raddle::runtime::vulkan
