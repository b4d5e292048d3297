#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/metal/buffer.h"
#include "runtime/metal/gpu.h"

namespace raddle::runtime::metal {

/// The command buffers that one stream has committed, in order. Its markers keep it alive, and may use it
/// while another thread encodes.
class Timeline {
 public:
  /// When a batch finished, and for how long the GPU had worked for this stream by then.
  struct Clock {
    double end = 0;
    double busy = 0;
  };

  /// A command buffer, and what has to outlive it.
  struct Batch {
    Owned commands;
    std::uint64_t serial = 0;
    std::unique_ptr<Buffer> staging;
    /// The batches of other streams that it waits for.
    std::vector<std::pair<std::shared_ptr<Timeline>, std::uint64_t>> awaited;
    /// Filled in when it retires, for a marker.
    std::shared_ptr<Clock> clock;
  };

  static constexpr std::int64_t staging_bytes = 1 << 20;

  // Everything here needs a pool.
  explicit Timeline(Gpu& gpu);

  Gpu& gpu() const { return gpu_; }
  Id event() const { return event_.get(); }

  void commit(Batch batch);
  /// The serial of the latest batch that has finished, along with all before it.
  std::uint64_t poll();
  void wait(std::uint64_t serial);
  /// A buffer of `staging_bytes` that no batch is using, or null if there is no memory for one.
  std::unique_ptr<Buffer> take_staging();

 private:
  void retire_first(Status status);

  Gpu& gpu_;
  Owned event_;
  std::mutex mutex_;
  std::deque<Batch> running_;
  std::vector<std::unique_ptr<Buffer>> spare_staging_;
  std::uint64_t finished_ = 0;
  Clock clock_;
};

}  // namespace raddle::runtime::metal
