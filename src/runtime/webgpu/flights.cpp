#include "runtime/webgpu/flights.h"

#include <algorithm>
#include <thread>

#include "core/arithmetic.h"

namespace raddle::runtime::webgpu {
namespace {

// A host that runs ahead without bound would pile up command and staging memory.
constexpr std::size_t most_flights = 32;
constexpr std::int64_t most_uploaded_bytes = 64 << 20;

constexpr std::int64_t least_staging_bytes = 4 << 10;
constexpr std::size_t most_spare_staging = 8;

}  // namespace

std::unique_ptr<Buffer> Flights::take_staging(std::int64_t bytes) {
  const std::int64_t size = power_of_two_above(std::max(bytes, least_staging_bytes));
  const auto spare =
      std::find_if(spare_staging_.begin(), spare_staging_.end(),
                   [&](const std::unique_ptr<Buffer>& buffer) { return buffer->size == size; });
  if (spare == spare_staging_.end())
    return context_.create_buffer(size, usage::map_read | usage::copy_destination);
  std::unique_ptr<Buffer> buffer = std::move(*spare);
  spare_staging_.erase(spare);
  return buffer;
}

void Flights::note_callback(Status status, void* flight, void* /*unused*/) {
  auto& self = *static_cast<Flight*>(flight);
  if (status != Status::success) self.has_failed = true;
  --self.callbacks_to_come;
}

void Flights::submit(std::span<const CommandBufferHandle> commands, std::vector<Readback> readbacks,
                     std::int64_t uploaded_bytes) {
  context_.require_alive();
  Flight& flight = flights_.emplace_back();
  flight.readbacks = std::move(readbacks);
  flight.uploaded_bytes = uploaded_bytes;
  flight.callbacks_to_come = static_cast<int>(flight.readbacks.size()) + 1;
  uploaded_bytes_ += uploaded_bytes;

  flight.index = api().submit(context_.queue(), commands.size(), commands.data());
  api().when_done(context_.queue(), {.function = note_callback, .first = &flight});
  const auto note_mapping = [](Status status, StringView /*message*/, void* first, void* second) {
    note_callback(status, first, second);
  };
  for (const Readback& readback : flight.readbacks) {
    // The callback hears of a failure too.
    context_.attempt([&] {
      api().map(readback.staging->handle.get(), map_for_reading, 0, readback.bytes,
                {.function = note_mapping, .first = &flight});
    });
  }
  collect();
  while (flights_.size() > most_flights || uploaded_bytes_ > most_uploaded_bytes) wait(finished_ + 1);
}

bool Flights::is_done(std::uint64_t number) {
  context_.require_no_known_loss();
  if (number <= finished_) return true;
  context_.require_alive();
  api().poll(context_.device(), 0, nullptr);
  collect();
  return number <= finished_;
}

void Flights::wait(std::uint64_t number) {
  context_.require_alive();
  while (number > finished_) {
    api().poll(context_.device(), 1, &flights_[number - finished_ - 1].index);
    collect();
    if (number <= finished_) return;
    // A renderer's thread has polled too, and is still running the callbacks.
    std::this_thread::yield();
    context_.require_alive();
  }
}

void Flights::collect() {
  while (!flights_.empty() && flights_.front().callbacks_to_come == 0) {
    Flight& flight = flights_.front();
    if (flight.has_failed || !flight.readbacks.empty()) context_.require_alive();
    if (flight.has_failed) context_.lose("submitted work did not finish.");
    std::vector<Readback> readbacks = std::move(flight.readbacks);
    uploaded_bytes_ -= flight.uploaded_bytes;
    flights_.pop_front();
    ++finished_;
    for (Readback& readback : readbacks) deliver(readback);
  }
}

void Flights::deliver(Readback& readback) {
  BufferHandle handle = readback.staging->handle.get();
  readback.reader(static_cast<const std::byte*>(api().get_mapped(handle, 0, readback.bytes)));
  if (context_.attempt([&] { api().unmap(handle); })) return;
  if (spare_staging_.size() == most_spare_staging) spare_staging_.erase(spare_staging_.begin());
  spare_staging_.push_back(std::move(readback.staging));
}

}  // namespace raddle::runtime::webgpu
