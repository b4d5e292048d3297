#pragma once

#include <concepts>
#include <memory>
#include <span>

#include "raddle/device.h"
#include "raddle/export.h"
#include "raddle/tensor.h"

namespace raddle {

namespace fusion {
class Queue;
}
namespace runtime {
class Marker;
}

/// A point in a stream's work.
class RADDLE_API Event {
 public:
  /// Whether the device has passed it.
  bool done() const;
  /// Waits until the device has passed it.
  void synchronize() const;
  /// Waits for this event, and gives the device's time since `start`.
  double seconds_since(const Event& start) const;

 private:
  friend class Stream;
  Event(std::shared_ptr<runtime::Marker> marker, Device device);

  std::shared_ptr<runtime::Marker> marker_;
  Device device_;
};

/// An ordered queue of work on one device. A tensor made on one stream may be used on any other: Raddle
/// adds the waits. Copies refer to the same stream.
class RADDLE_API Stream {
 public:
  /// A new stream.
  explicit Stream(Device device = {});
  /// Runs on the caller's own `cudaStream_t` or `hipStream_t`, which must outlive this stream and the tensors
  /// made on it. Throws ValueError on a device that has no such streams.
  static Stream adopt(Device device, void* native_handle);
  /// The innermost `StreamScope` of this thread for `device`, or else the device's default stream.
  static Stream current(Device device = {});

  Device device() const;
  /// The `cudaStream_t` or `hipStream_t`; null on the CPU.
  void* native_handle() const;

  /// Submits the queued work.
  void flush() const;
  /// Submits the queued work and waits for it.
  void synchronize() const;
  /// Submits the queued work and marks its end.
  Event record() const;
  /// Holds this stream's later work back until `event`.
  void wait(const Event& event) const;

  /// Drops the work that has not been submitted. Its tensors, those that it writes to included, then throw
  /// CancelledError. Another thread that is submitting stops after its current kernel.
  void cancel() const;
  /// The device then gets about this many seconds of kernels at a time, and finishes them before it gets
  /// more, so that a renderer has its turn in between. One kernel, or one replay of a captured function, is
  /// never cut. 0 lifts the limit.
  void set_submission_limit(double seconds) const;
  /// Submits one such slice if the last has finished, and never waits for a GPU. Returns true once all the
  /// work has run. An event loop calls it between frames.
  bool step() const;

  friend bool operator==(const Stream& a, const Stream& b) = default;

 private:
  friend class StreamScope;
  explicit Stream(std::shared_ptr<fusion::Queue> queue);

  std::shared_ptr<fusion::Queue> queue_;
};

/// While it lives, this thread's operations on the stream's device go to the stream. Scopes must end in
/// the reverse of the order in which they began, on the same thread.
class RADDLE_API StreamScope {
 public:
  explicit StreamScope(Stream stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  Stream stream_;
  const std::shared_ptr<fusion::Queue>* outer_;
};

/// Submits the work that these tensors wait for. It does not wait for a GPU to finish.
RADDLE_API void eval(std::span<const Tensor> tensors);
RADDLE_API void eval(const Tensor& tensor);
template <std::same_as<Tensor>... Rest>
void eval(const Tensor& first, const Tensor& second, const Rest&... rest) {
  eval(first);
  eval(second, rest...);
}

/// Submits the work of every stream and waits for it. It throws DeviceError for a lost device only once.
RADDLE_API void synchronize();

/// Asked about ten times a second by each thread that runs kernels or waits for a device. Once it returns
/// true, `eval`, `synchronize` and reads throw InterruptedError. It must not call Raddle. Null removes it.
RADDLE_API void set_interruption_check(bool (*is_interrupted)() noexcept);

}  // namespace raddle
