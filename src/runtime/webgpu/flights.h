#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "runtime/webgpu/context.h"

namespace raddle::runtime::webgpu {

/// Bytes that a submission leaves in a mappable buffer, and what the host does with them when it has
/// finished.
struct Readback {
  using Reader = std::function<void(const std::byte*)>;

  std::unique_ptr<Buffer> staging;
  std::int64_t bytes = 0;
  Reader reader;
};

/// The submissions that the device has not finished. They are numbered from 1. Not thread-safe.
class Flights {
 public:
  explicit Flights(Context& context) : context_(context) {}

  std::uint64_t submitted() const { return finished_ + flights_.size(); }
  /// A buffer for a `Readback`.
  std::unique_ptr<Buffer> take_staging(std::int64_t bytes);
  /// The commands must be valid. `uploaded_bytes` is what the queue has staged for them.
  void submit(std::span<const CommandBufferHandle> commands, std::vector<Readback> readbacks,
              std::int64_t uploaded_bytes);

  /// Once either says that a submission has finished, its readers have run.
  bool is_done(std::uint64_t number);
  void wait(std::uint64_t number);

 private:
  struct Flight {
    std::uint64_t index = 0;  ///< The queue's own.
    std::vector<Readback> readbacks;
    std::int64_t uploaded_bytes = 0;
    // Callbacks write these, on whichever thread polls the device.
    std::atomic<int> callbacks_to_come = 0;
    std::atomic<bool> has_failed = false;
  };

  static void note_callback(Status status, void* flight, void* /*unused*/);
  void collect();
  void deliver(Readback& readback);

  Context& context_;
  std::uint64_t finished_ = 0;
  std::int64_t uploaded_bytes_ = 0;
  std::deque<Flight> flights_;
  std::vector<std::unique_ptr<Buffer>> spare_staging_;
};

}  // namespace raddle::runtime::webgpu
