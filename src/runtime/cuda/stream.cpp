#include "runtime/cuda/stream.h"

#include "core/fail.h"
#include "runtime/cuda/executable.h"

namespace raddle::runtime::cuda {
namespace {

class CudaMarker final : public Marker {
 public:
  CudaMarker(const Context& context, bool timed) : context_(context), driver_(context.driver()) {
    const ContextScope scope(context_);
    driver_.check(driver_.create_event(&event_, timed ? 0 : event_without_timing), "create an event");
  }
  CudaMarker(const CudaMarker&) = delete;
  CudaMarker& operator=(const CudaMarker&) = delete;
  ~CudaMarker() override {
    context_.clean_up([&](const Driver& driver) { driver.destroy_event(event_); });
  }

  EventHandle handle() const { return event_; }

  bool done() const override {
    const ContextScope scope(context_);
    const Result result = driver_.query_event(event_);
    if (result == Result::not_ready) return false;
    driver_.check(result, "query an event");
    return true;
  }

  void synchronize() const override {
    const ContextScope scope(context_);
    driver_.check(driver_.synchronize_event(event_), "wait for an event");
  }

  double seconds_since(const Marker& start) const override {
    const auto* earlier = dynamic_cast<const CudaMarker*>(&start);
    if (earlier == nullptr) fail<ValueError>("cuda: cannot time from an event of another runtime.");
    const ContextScope scope(context_);
    float milliseconds = 0;
    driver_.check(driver_.get_elapsed_milliseconds(&milliseconds, earlier->event_, event_),
                  "time two events");
    return milliseconds * 1e-3;
  }

 private:
  const Context& context_;
  const Driver& driver_;
  EventHandle event_ = nullptr;
};

class CudaStream final : public CommandStream {
 public:
  CudaStream(const Context& context, StreamHandle stream, bool owned)
      : context_(context), driver_(context.driver()), stream_(stream), owned_(owned) {}
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override {
    if (owned_) context_.clean_up([&](const Driver& driver) { driver.destroy_stream(stream_); });
  }

  void launch(const Executable& executable, const Launch& launch) override {
    static_cast<const CudaExecutable&>(executable).launch(stream_, launch);
  }

  void upload(const Binding& destination, const void* source, std::int64_t bytes) override {
    if (bytes == 0) return;
    const ContextScope scope(context_);
    driver_.check(driver_.upload(address_of(destination.address()), source, bytes, stream_),
                  "copy to the device");
    // The driver stages pageable memory before it returns, but reads pinned and managed memory only when the
    // stream gets there.
    if (inspect_pointer(driver_, source).type != MemoryType::unknown) synchronize();
  }

  void download(void* destination, const Binding& source, std::int64_t bytes) override {
    if (bytes == 0) return;
    const ContextScope scope(context_);
    driver_.check(driver_.download(destination, address_of(source.address()), bytes, stream_),
                  "copy from the device");
    synchronize();
  }

  void copy(const Binding& destination, const Binding& source, std::int64_t bytes) override {
    if (bytes == 0) return;
    const ContextScope scope(context_);
    driver_.check(
        driver_.copy(address_of(destination.address()), address_of(source.address()), bytes, stream_),
        "copy on the device");
  }

  void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) override {
    if (bytes == 0) return;
    const ContextScope scope(context_);
    driver_.check(driver_.fill(address_of(destination.address()), byte, bytes, stream_), "fill memory");
  }

  std::unique_ptr<Marker> record(bool timed) override {
    const ContextScope scope(context_);
    auto marker = std::make_unique<CudaMarker>(context_, timed);
    driver_.check(driver_.record_event(marker->handle(), stream_), "record an event");
    return marker;
  }

  void wait(const Marker& marker) override {
    const auto* event = dynamic_cast<const CudaMarker*>(&marker);
    if (event == nullptr) {
      marker.synchronize();  // Only the host can wait for another runtime.
      return;
    }
    const ContextScope scope(context_);
    driver_.check(driver_.wait_for_event(stream_, event->handle(), 0), "order a stream after an event");
  }

  void synchronize() override {
    const ContextScope scope(context_);
    driver_.check(driver_.synchronize_stream(stream_), "finish a stream's work");
  }

  void* native_handle() const override { return stream_; }

 private:
  const Context& context_;
  const Driver& driver_;
  StreamHandle stream_;
  bool owned_;
};

}  // namespace

std::unique_ptr<CommandStream> create_stream(const Context& context, bool blocking) {
  const Driver& driver = context.driver();
  const ContextScope scope(context);
  StreamHandle handle = nullptr;
  driver.check(driver.create_stream(&handle, blocking ? 0 : stream_non_blocking), "create a stream");
  return std::make_unique<CudaStream>(context, handle, true);
}

std::unique_ptr<CommandStream> adopt_stream(const Context& context, StreamHandle handle) {
  if (address_of(handle) > last_builtin_stream) {
    const ContextScope scope(context);
    ContextHandle owner = nullptr;
    if (context.driver().get_stream_context(handle, &owner) != Result::success || owner != context.handle()) {
      fail<ValueError>("Stream::adopt: the stream does not belong to this device's primary context.");
    }
  }
  return std::make_unique<CudaStream>(context, handle, false);
}

}  // namespace raddle::runtime::cuda
