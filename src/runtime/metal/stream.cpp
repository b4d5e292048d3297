#include "runtime/metal/stream.h"

#include <cstring>
#include <utility>

#include "core/counters.h"
#include "core/fail.h"
#include "runtime/metal/timeline.h"

namespace raddle::runtime::metal {
namespace {

/// A commit costs as much as dozens of launches. So commands gather only while the GPU has a batch to run and
/// another to follow it.
constexpr std::uint64_t batches_to_keep_busy = 2;
constexpr int most_commands_in_batch = 64;
/// Well below the 64 at which a queue blocks, where a failure would go unnoticed.
constexpr std::uint64_t most_running_batches = 16;
/// A larger upload waits for the stream instead, and is copied only once.
constexpr std::int64_t most_staged_bytes = 256 << 10;
constexpr std::int64_t blit_unit = 4;

Binding advanced(Binding binding, std::int64_t bytes) {
  binding.offset += bytes;
  return binding;
}

class MetalMarker final : public Marker {
 public:
  MetalMarker(std::shared_ptr<Timeline> timeline, std::uint64_t serial,
              std::shared_ptr<Timeline::Clock> clock)
      : timeline_(std::move(timeline)), serial_(serial), clock_(std::move(clock)) {}
  MetalMarker(const MetalMarker&) = delete;
  MetalMarker& operator=(const MetalMarker&) = delete;
  ~MetalMarker() override {
    const Pool pool;
    timeline_.reset();
  }

  const std::shared_ptr<Timeline>& timeline() const { return timeline_; }
  std::uint64_t serial() const { return serial_; }

  bool done() const override {
    const Pool pool;
    const bool is_done = timeline_->poll() >= serial_;
    timeline_->gpu().throw_if_lost();
    return is_done;
  }

  void synchronize() const override {
    const Pool pool;
    timeline_->wait(serial_);
    timeline_->gpu().throw_if_lost();
  }

  /// Within a stream it leaves out the gaps between batches, which would drown a short kernel's time.
  double seconds_since(const Marker& start) const override {
    const auto* earlier = dynamic_cast<const MetalMarker*>(&start);
    if (earlier == nullptr) fail<ValueError>("metal: cannot time from an event of another runtime.");
    earlier->synchronize();
    synchronize();
    return earlier->timeline_ == timeline_ ? clock_->busy - earlier->clock_->busy
                                           : clock_->end - earlier->clock_->end;
  }

 private:
  std::shared_ptr<Timeline> timeline_;
  std::uint64_t serial_;
  std::shared_ptr<Timeline::Clock> clock_;
};

class MetalStream final : public CommandStream {
 public:
  explicit MetalStream(Gpu& gpu)
      : gpu_(gpu), queue_(api().new_queue(gpu.device())), timeline_(std::make_shared<Timeline>(gpu)) {
    if (!queue_) fail<DeviceError>("metal: could not create a command queue.");
    gpu_.add(*this);
  }
  MetalStream(const MetalStream&) = delete;
  MetalStream& operator=(const MetalStream&) = delete;
  ~MetalStream() override {
    const Pool pool;
    try {
      synchronize();
    } catch (const std::exception&) {
      // The device is lost, and its work has ended.
    }
    gpu_.remove(*this);
    timeline_.reset();
    queue_.reset();
  }

  void launch(const Executable& executable, const Launch& launch) override {
    if (launch.groups <= 0) return;
    const auto& pipeline = static_cast<const Pipeline&>(executable);
    pipeline.check(launch);
    const Turn turn(*this);
    pipeline.encode(encoder(Encoding::compute), launch);
    end_command();
  }

  void upload(const Binding& destination, const void* source, std::int64_t bytes) override {
    if (bytes == 0) return;
    const Turn turn(*this);
    counters.bytes_copied += bytes;
    const bool is_idle = !batch_.commands && timeline_->poll() == committed_;
    if (!is_idle && bytes <= most_staged_bytes && stage(destination, source, bytes)) return end_command();
    finish();
    std::memcpy(Buffer::of(destination).host + destination.offset, source, bytes);
  }

  void download(void* destination, const Binding& source, std::int64_t bytes) override {
    if (bytes == 0) return;
    const Turn turn(*this);
    finish();
    std::memcpy(destination, Buffer::of(source).host + source.offset, bytes);
    counters.bytes_copied += bytes;
  }

  void copy(const Binding& destination, const Binding& source, std::int64_t bytes) override {
    if (bytes == 0) return;
    const Turn turn(*this);
    transfer(destination, &source, 0, bytes);
    counters.bytes_copied += bytes;
    end_command();
  }

  void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) override {
    if (bytes == 0) return;
    const Turn turn(*this);
    transfer(destination, nullptr, byte, bytes);
    end_command();
  }

  void submit() override {
    const Turn turn(*this);
    if (!is_busy()) commit();
  }

  std::unique_ptr<Marker> record(bool /*timed*/) override {
    const Turn turn(*this);
    auto clock = std::make_shared<Timeline::Clock>();
    api().encode_signal(bare_commands(), timeline_->event(), committed_ + 1);
    batch_.clock = clock;
    commit();
    return std::make_unique<MetalMarker>(timeline_, committed_, std::move(clock));
  }

  void wait(const Marker& marker) override {
    const auto* own = dynamic_cast<const MetalMarker*>(&marker);
    // Only the host can wait for another device.
    if (own == nullptr || &own->timeline()->gpu() != &gpu_) return marker.synchronize();
    if (own->timeline() == timeline_ || own->done()) return;
    const Turn turn(*this);
    api().encode_wait(bare_commands(), own->timeline()->event(), own->serial());
    batch_.awaited.emplace_back(own->timeline(), own->serial());
  }

  void synchronize() override {
    const Pool pool;
    const std::lock_guard lock(mutex_);
    finish();
  }

 private:
  enum class Encoding : std::uint8_t { none, compute, blit };

  /// One caller's use of the stream.
  struct Turn {
    explicit Turn(MetalStream& stream) : lock(stream.mutex_) { stream.gpu_.throw_if_lost(); }

    Pool pool;
    std::lock_guard<std::mutex> lock;
  };

  /// The open command buffer, with no encoder.
  Id bare_commands() {
    if (encoder_) api().end_encoding(encoder_.get());
    encoder_.reset();
    encoding_ = Encoding::none;
    if (!batch_.commands) {
      if (committed_ >= most_running_batches) timeline_->wait(committed_ - most_running_batches + 1);
      batch_.commands = retained(api().command_buffer(queue_.get()));
      if (!batch_.commands) fail<DeviceError>("metal: could not create a command buffer.");
    }
    return batch_.commands.get();
  }

  /// A compute encoder is serial unless it is asked not to be, so each dispatch sees the last one's results.
  Id encoder(Encoding wanted) {
    if (encoding_ != wanted) {
      Id commands = bare_commands();
      encoder_ =
          retained((wanted == Encoding::compute ? api().compute_encoder : api().blit_encoder)(commands));
      if (!encoder_) fail<DeviceError>("metal: could not create a command encoder.");
      encoding_ = wanted;
    }
    return encoder_.get();
  }

  bool is_busy() const { return committed_ - timeline_->poll() >= batches_to_keep_busy; }

  void end_command() {
    if (++commands_ >= most_commands_in_batch || !is_busy()) commit();
  }

  void commit() {
    if (!batch_.commands) return;
    bare_commands();
    batch_.serial = ++committed_;
    commands_ = 0;
    staged_bytes_ = 0;
    timeline_->commit(std::exchange(batch_, {}));
  }

  void finish() {
    commit();
    timeline_->wait(committed_);
    gpu_.throw_if_lost();
  }

  /// Queues an upload through the batch's staging buffer. False if that has no room.
  bool stage(const Binding& destination, const void* source, std::int64_t bytes) {
    // At the destination's place within a word, so that a blit can do it.
    const std::int64_t start = round_up(staged_bytes_, blit_unit) + destination.offset % blit_unit;
    if (start + bytes > Timeline::staging_bytes) return false;
    if (!batch_.staging) batch_.staging = timeline_->take_staging();
    if (!batch_.staging) return false;
    std::memcpy(batch_.staging->host + start, source, bytes);
    staged_bytes_ = start + bytes;
    const Binding staged = {batch_.staging.get(), start, Timeline::staging_bytes};
    transfer(destination, &staged, 0, bytes);
    return true;
  }

  /// Copies from `source`, or with none fills. A blit takes the whole words, and a kernel what is left.
  void transfer(const Binding& destination, const Binding* source, std::uint8_t filler, std::int64_t bytes) {
    const bool lines_up = source == nullptr || (source->offset - destination.offset) % blit_unit == 0;
    const std::int64_t head =
        lines_up ? std::min(bytes, round_up(destination.offset, blit_unit) - destination.offset) : bytes;
    const std::int64_t middle = (bytes - head) / blit_unit * blit_unit;
    Id target = Buffer::of(destination).object.get();
    if (middle > 0 && source != nullptr) {
      api().copy(encoder(Encoding::blit), Buffer::of(*source).object.get(), source->offset + head, target,
                 destination.offset + head, middle);
    } else if (middle > 0) {
      api().fill(encoder(Encoding::blit), target,
                 {static_cast<UInteger>(destination.offset + head), static_cast<UInteger>(middle)}, filler);
    }
    for (const auto& [start, count] :
         {std::pair(std::int64_t{0}, head), std::pair(head + middle, bytes - head - middle)}) {
      if (count == 0) continue;
      const std::array bindings = {advanced(destination, start),
                                   source ? advanced(*source, start) : Binding()};
      const std::array<std::uint64_t, 2> scalars = {static_cast<std::uint64_t>(count), filler};
      gpu_.byte_kernel(source ? Gpu::ByteKernel::copy : Gpu::ByteKernel::fill)
          .encode(encoder(Encoding::compute), {ceil_div(count, Gpu::byte_kernel_threads), bindings, scalars});
    }
  }

  Gpu& gpu_;
  Owned queue_;
  std::shared_ptr<Timeline> timeline_;

  std::mutex mutex_;
  std::uint64_t committed_ = 0;
  Timeline::Batch batch_;  ///< The open one, if it has `commands`.
  Owned encoder_;
  Encoding encoding_ = Encoding::none;
  int commands_ = 0;
  std::int64_t staged_bytes_ = 0;
};

}  // namespace

std::unique_ptr<CommandStream> create_stream(Gpu& gpu) {
  const Pool pool;
  return std::make_unique<MetalStream>(gpu);
}

}  // namespace raddle::runtime::metal
