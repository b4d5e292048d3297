#include "runtime/driver/stream.h"

#include <cstring>

#include "core/counters.h"
#include "core/fail.h"
#include "runtime/driver/graph.h"
#include "runtime/driver/kernel.h"
#include "runtime/small_reads.h"

namespace raddle::runtime::driver {
namespace {

class EventMarker final : public Marker {
 public:
  EventMarker(const Context& context, bool timed) : context_(context), api_(context.api()) {
    const ContextScope scope(context_);
    api_.check(api_.create_event(&event_, timed ? 0 : event_without_timing), "create an event");
  }
  EventMarker(const EventMarker&) = delete;
  EventMarker& operator=(const EventMarker&) = delete;
  ~EventMarker() override {
    context_.clean_up([&](const Api& api) { return api.destroy_event(event_); });
  }

  /// Null for a marker of another runtime.
  static const EventMarker* of(const Marker& marker, const Api& api) {
    const auto* event = dynamic_cast<const EventMarker*>(&marker);
    return event != nullptr && &event->api_ == &api ? event : nullptr;
  }

  EventHandle handle() const { return event_; }

  bool done() const override {
    const ContextScope scope(context_);
    return api_.check_unless(Result::not_ready, api_.query_event(event_), "query an event");
  }

  void synchronize() const override {
    const ContextScope scope(context_);
    api_.check(api_.synchronize_event(event_), "wait for an event");
  }

  double seconds_since(const Marker& start) const override {
    const EventMarker* earlier = of(start, api_);
    if (earlier == nullptr)
      fail<ValueError>("{}: cannot time from an event of another runtime.", api_.runtime);
    const ContextScope scope(context_);
    float milliseconds = 0;
    api_.check(api_.get_elapsed_milliseconds(&milliseconds, earlier->event_, event_), "time two events");
    return milliseconds * 1e-3;
  }

 private:
  const Context& context_;
  const Api& api_;
  EventHandle event_ = nullptr;
};

class DriverStream final : public CommandStream, public SmallReads {
 public:
  DriverStream(const Context& context, StreamHandle stream, bool owned)
      : context_(context), api_(context.api()), stream_(stream), owned_(owned) {}
  DriverStream(const DriverStream&) = delete;
  DriverStream& operator=(const DriverStream&) = delete;
  ~DriverStream() override {
    if (owned_) context_.clean_up([&](const Api& api) { return api.destroy_stream(stream_); });
  }

  void launch(const Executable& executable, const Launch& launch) override {
    static_cast<const LoadedKernel&>(executable).launch(stream_, launch);
  }

  void upload(const Binding& destination, const void* source, std::int64_t bytes) override {
    if (bytes == 0) return;
    const ContextScope scope(context_);
    api_.check(api_.upload(address_of(destination.address()), source, bytes, stream_), "copy to the device");
    counters.bytes_copied.fetch_add(bytes, std::memory_order_relaxed);
    // The driver stages pageable memory before it returns, but reads pinned and managed memory only when the
    // stream gets there.
    if (context_.inspect(source).kind != PointerFacts::Kind::pageable) synchronize();
  }

  void download(void* destination, const Binding& source, std::int64_t bytes) override {
    if (bytes == 0) return;
    const ContextScope scope(context_);
    api_.check(api_.download(destination, address_of(source.address()), bytes, stream_),
               "copy from the device");
    counters.bytes_copied.fetch_add(bytes, std::memory_order_relaxed);
    synchronize();
  }

  void read(void* destination, const Binding& source, std::int64_t bytes, Poll poll) override {
    const ContextScope scope(context_);
    // It is not given back after a throw, since the copy may still be to come.
    const ReadSlot slot = context_.take_read_slot();
    api_.check(api_.download(slot.host, address_of(source.address()), bytes, stream_),
               "copy from the device");
    api_.check(api_.record_event(slot.copied, stream_), "record an event");
    bool is_done = false;
    poll([&] {
      return is_done = api_.check_unless(Result::not_ready, api_.query_event(slot.copied), "query an event");
    });
    if (!is_done) api_.check(api_.synchronize_event(slot.copied), "wait for an event");
    std::memcpy(destination, slot.host, bytes);
    context_.give_back(slot);
    counters.bytes_copied.fetch_add(bytes, std::memory_order_relaxed);
  }

  void copy(const Binding& destination, const Binding& source, std::int64_t bytes) override {
    if (bytes == 0) return;
    const ContextScope scope(context_);
    api_.check(api_.copy(address_of(destination.address()), address_of(source.address()), bytes, stream_),
               "copy on the device");
    counters.bytes_copied.fetch_add(bytes, std::memory_order_relaxed);
  }

  void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) override {
    if (bytes == 0) return;
    const ContextScope scope(context_);
    api_.check(api_.fill(address_of(destination.address()), byte, bytes, stream_), "fill memory");
  }

  std::unique_ptr<Replay> prepare(const CommandList& commands) override {
    return prepare_graph(context_, stream_, commands);
  }

  void call_library(FunctionRef<void(void*)> call) override {
    const ContextScope scope(context_);
    call(stream_);
  }

  std::unique_ptr<Marker> record(bool timed) override {
    const ContextScope scope(context_);
    auto marker = std::make_unique<EventMarker>(context_, timed);
    api_.check(api_.record_event(marker->handle(), stream_), "record an event");
    return marker;
  }

  void wait(const Marker& marker) override {
    const EventMarker* event = EventMarker::of(marker, api_);
    if (event == nullptr) {
      marker.synchronize();  // Only the host can wait for another runtime.
      return;
    }
    const ContextScope scope(context_);
    api_.check(api_.wait_for_event(stream_, event->handle(), 0), "order a stream after an event");
  }

  void synchronize() override {
    const ContextScope scope(context_);
    api_.check(api_.synchronize_stream(stream_), "finish a stream's work");
  }

  void* native_handle() const override { return stream_; }

 private:
  const Context& context_;
  const Api& api_;
  StreamHandle stream_;
  bool owned_;
};

}  // namespace

std::unique_ptr<CommandStream> create_stream(const Context& context, bool blocking) {
  const Api& api = context.api();
  const ContextScope scope(context);
  StreamHandle handle = nullptr;
  api.check(api.create_stream(&handle, blocking ? 0 : stream_non_blocking), "create a stream");
  return std::make_unique<DriverStream>(context, handle, true);
}

std::unique_ptr<CommandStream> adopt_stream(const Context& context, StreamHandle handle) {
  return std::make_unique<DriverStream>(context, context.accept_stream(handle), false);
}

}  // namespace raddle::runtime::driver
