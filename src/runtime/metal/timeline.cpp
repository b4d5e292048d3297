#include "runtime/metal/timeline.h"

#include <algorithm>
#include <limits>

#include "core/fail.h"

namespace raddle::runtime::metal {

Timeline::Timeline(Gpu& gpu) : gpu_(gpu), event_(api().new_event(gpu.device())) {
  if (!event_) fail<DeviceError>("metal: could not create an event.");
}

void Timeline::commit(Batch batch) {
  const std::lock_guard lock(mutex_);
  running_.push_back(std::move(batch));
  api().commit(running_.back().commands.get());
}

std::uint64_t Timeline::poll() {
  const std::lock_guard lock(mutex_);
  while (!running_.empty()) {
    const Status status = api().status(running_.front().commands.get());
    if (status != Status::completed && status != Status::error) break;
    retire_first(status);
  }
  return finished_;
}

void Timeline::retire_first(Status status) {
  constexpr std::size_t most_spares = 4;
  Batch& batch = running_.front();
  if (status == Status::error) {
    gpu_.mark_lost(describe_error(api().error(batch.commands.get())));
    // A failed batch may never signal, and other streams may be waiting for it.
    api().set_signaled_value(event_.get(), std::numeric_limits<std::int64_t>::max());
  }
  // Batches may overlap, and one with no work may have no times.
  const double start = std::max(api().start_time(batch.commands.get()), clock_.end);
  const double end = api().end_time(batch.commands.get());
  if (end > start) clock_.busy += end - start;
  clock_.end = std::max(clock_.end, end);
  if (batch.clock) *batch.clock = clock_;
  if (batch.staging && spare_staging_.size() < most_spares)
    spare_staging_.push_back(std::move(batch.staging));
  finished_ = batch.serial;
  running_.pop_front();
}

void Timeline::wait(std::uint64_t serial) {
  while (poll() < serial) {
    std::unique_lock lock(mutex_);
    if (finished_ >= serial) return;
    const Owned commands = retained(running_.front().commands.get());
    const auto awaited = running_.front().awaited;
    lock.unlock();
    // Waiting for those first notices their failure, which would otherwise hold this batch up.
    for (const auto& [timeline, other_serial] : awaited) timeline->wait(other_serial);
    api().wait_until_completed(commands.get());
  }
}

std::unique_ptr<Buffer> Timeline::take_staging() {
  const std::lock_guard lock(mutex_);
  if (spare_staging_.empty()) return Buffer::create(gpu_.device(), staging_bytes);
  std::unique_ptr<Buffer> buffer = std::move(spare_staging_.back());
  spare_staging_.pop_back();
  return buffer;
}

}  // namespace raddle::runtime::metal
