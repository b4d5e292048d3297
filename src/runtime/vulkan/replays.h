#pragma once

#include <mutex>
#include <vector>

#include "runtime/vulkan/queue.h"

namespace raddle::runtime::vulkan {

struct Session;

/// Keeps lists of commands in secondary command buffers, which a batch runs with one command.
class Replays {
 public:
  explicit Replays(Session& session) : session_(session) {}

  std::unique_ptr<Replay> prepare(const CommandList& commands);

 private:
  class Reusable;
  struct Buffer {
    VkCommandPool pool = nullptr;
    VkCommandBuffer commands = nullptr;
    Serial last_use = 0;
  };

  Buffer take_empty_buffer();

  Session& session_;
  std::mutex mutex_;
  std::vector<Buffer> spares_;
};

}  // namespace raddle::runtime::vulkan
