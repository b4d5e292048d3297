#include "runtime/webgpu/stream.h"

#include <chrono>
#include <cstring>

#include "core/counters.h"
#include "core/fail.h"
#include "runtime/small_reads.h"

namespace raddle::runtime::webgpu {
namespace {

class BatchMarker final : public Marker {
 public:
  /// A timed one has `ticks`, which are set when its batch has finished.
  BatchMarker(Gpu& gpu, std::shared_ptr<const std::uint64_t> ticks = {}, double tick_seconds = 0)
      : gpu_(gpu), batch_(gpu.batcher.latest()), ticks_(std::move(ticks)), tick_seconds_(tick_seconds) {}

  bool is_on(const Gpu& gpu) const { return &gpu == &gpu_; }

  bool done() const override {
    const std::lock_guard lock(gpu_.mutex);
    // A caller may ask about its event until it is done. The engine asks about its own markers after every
    // gather, which should not end the batch.
    if (ticks_ && gpu_.batcher.is_open(batch_)) gpu_.batcher.submit();
    return gpu_.batcher.is_done(batch_);
  }

  void synchronize() const override {
    const std::lock_guard lock(gpu_.mutex);
    gpu_.batcher.wait(batch_);
  }

  double seconds_since(const Marker& start) const override {
    const auto* earlier = dynamic_cast<const BatchMarker*>(&start);
    if (earlier == nullptr || !earlier->is_on(gpu_) || !ticks_ || !earlier->ticks_)
      fail<ValueError>("{}: can only time from one of its own timed events to another.", gpu_.context.name());
    return static_cast<double>(static_cast<std::int64_t>(*ticks_ - *earlier->ticks_)) * tick_seconds_;
  }

 private:
  Gpu& gpu_;
  std::uint64_t batch_;
  std::shared_ptr<const std::uint64_t> ticks_;
  double tick_seconds_;
};

class WebGpuStream final : public CommandStream, public SmallReads {
 public:
  explicit WebGpuStream(Gpu& gpu) : gpu_(gpu) {}

  void launch(const Executable& executable, const Launch& launch) override {
    const std::lock_guard lock(gpu_.mutex);
    static_cast<const Shader&>(executable).launch(gpu_.context, gpu_.batcher, launch);
  }

  void upload(const Binding& destination, const void* source, std::int64_t bytes) override {
    const auto lock = begin_copy(bytes);
    gpu_.transfers.upload(destination, source, bytes);
  }

  void download(void* destination, const Binding& source, std::int64_t bytes) override {
    const auto lock = begin_copy(bytes);
    gpu_.transfers.download(destination, source, bytes);
  }

  void read(void* destination, const Binding& source, std::int64_t bytes, Poll poll) override {
    // The batch writes it even after the caller has given up.
    const auto arrived = std::make_shared<std::vector<std::byte>>(bytes);
    auto lock = begin_copy(bytes);
    gpu_.transfers.start_download(source, bytes, [arrived](const std::byte* data) {
      std::memcpy(arrived->data(), data, arrived->size());
    });
    const BatchMarker end(gpu_);
    gpu_.batcher.submit();
    lock.unlock();
    poll([&] { return end.done(); });
    end.synchronize();
    std::memcpy(destination, arrived->data(), bytes);
  }

  void copy(const Binding& destination, const Binding& source, std::int64_t bytes) override {
    const auto lock = begin_copy(bytes);
    gpu_.transfers.copy(destination, source, bytes);
  }

  void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) override {
    const std::lock_guard lock(gpu_.mutex);
    gpu_.transfers.fill(destination, byte, bytes);
  }

  void submit() override {
    const std::lock_guard lock(gpu_.mutex);
    Batcher& batcher = gpu_.batcher;
    // Two batches in flight keep the device busy.
    if (batcher.has_open_batch() && (batcher.latest() <= 2 || batcher.is_done(batcher.latest() - 2)))
      batcher.submit();
  }

  std::unique_ptr<Marker> record(bool timed) override {
    const std::lock_guard lock(gpu_.mutex);
    if (!timed) return std::make_unique<BatchMarker>(gpu_);
    constexpr double nanosecond = 1e-9;
    Batcher& batcher = gpu_.batcher;
    const auto ticks = std::make_shared<std::uint64_t>();
    if (!gpu_.context.has(Feature::timestamps)) {
      batcher.wait(batcher.latest());
      *ticks = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
      return std::make_unique<BatchMarker>(gpu_, ticks, nanosecond);
    }
    // A marker that starts a measurement goes with the work after it, so that the host's time does not count.
    const bool ends_work = batcher.has_open_batch();
    batcher.read_clock([ticks](const std::byte* data) { std::memcpy(ticks.get(), data, sizeof *ticks); });
    if (ends_work) batcher.submit();
    return std::make_unique<BatchMarker>(gpu_, ticks,
                                         api().get_tick_nanoseconds(gpu_.context.queue()) * nanosecond);
  }

  void wait(const Marker& marker) override {
    const auto* own = dynamic_cast<const BatchMarker*>(&marker);
    if (own == nullptr || !own->is_on(gpu_)) marker.synchronize();
  }

  void synchronize() override {
    const std::lock_guard lock(gpu_.mutex);
    gpu_.batcher.wait(gpu_.batcher.latest());
  }

 private:
  std::unique_lock<std::mutex> begin_copy(std::int64_t bytes) {
    counters.bytes_copied.fetch_add(bytes, std::memory_order_relaxed);
    return std::unique_lock(gpu_.mutex);
  }

  Gpu& gpu_;
};

}  // namespace

std::unique_ptr<CommandStream> create_stream(Gpu& gpu) { return std::make_unique<WebGpuStream>(gpu); }

std::unique_ptr<Marker> submit(Gpu& gpu, std::span<const CommandBufferHandle> commands) {
  const std::lock_guard lock(gpu.mutex);
  gpu.context.require_alive();
  gpu.batcher.submit(commands);
  return std::make_unique<BatchMarker>(gpu);
}

}  // namespace raddle::runtime::webgpu
