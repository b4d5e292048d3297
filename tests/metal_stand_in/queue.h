#pragma once

#include <deque>
#include <functional>

#include "metal_stand_in/objects.h"

namespace metal_stand_in {

struct Queue;

/// It runs as late as it can: when the host waits for it, or has asked after it many times. So the host reads
/// stale bytes wherever it lacks a wait.
struct CommandBuffer final : Object {
  enum Status : UInteger { open = 0, committed = 2, completed = 4, failed = 5 };

  std::weak_ptr<Queue> queue;
  std::deque<std::function<void()>> commands;
  Status status = open;
  bool has_encoder = false;
  int polls = 0;
  double start_time = 0;
  double end_time = 0;

  /// Whether the host may add commands or an encoder now.
  void require_free() const {
    require(status == open, "a command buffer was used after its commit");
    require(!has_encoder, "a command buffer was used while an encoder was open");
  }
};

void define_encoders();

}  // namespace metal_stand_in
