#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/function_ref.h"
#include "fusion/executor.h"
#include "fusion/kernel_clock.h"
#include "fusion/lone_operations.h"
#include "fusion/pacer.h"
#include "fusion/planner.h"

namespace raddle::fusion {

/// A stream: the operations that wait to be fused, and the device's command stream and memory cache behind
/// them. No thread ever holds the locks of two queues.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  static std::shared_ptr<Queue> create(runtime::Backend& backend,
                                       std::unique_ptr<runtime::CommandStream> stream);
  Queue(runtime::Backend& backend, std::unique_ptr<runtime::CommandStream> stream);

  /// This thread's queue for the device.
  static const std::shared_ptr<Queue>& current(Device device);
  /// Makes `queue`, which must stay where it is, this thread's queue for its device. Returns the one before.
  static const std::shared_ptr<Queue>* exchange_current(Device device, const std::shared_ptr<Queue>* queue);
  /// Those that exist now, of one device or of all.
  static std::vector<std::shared_ptr<Queue>> all(const runtime::Backend* backend = nullptr);

  runtime::Backend& backend() const { return backend_; }
  runtime::CommandStream& stream() const { return *stream_; }
  runtime::Allocator& allocator() { return allocator_; }
  KernelClock& clock() { return clock_; }
  bool is_host() const { return is_host_; }

  /// Queues a node that a tensor already refers to.
  void push(Node& node);
  /// Submits all that is queued, except what only `unwanted` needs. Failures go to the results that they
  /// spoil.
  void flush(const Node* unwanted = nullptr) noexcept;
  /// The same, but it may throw InterruptedError between two kernels, and leaves the rest queued.
  void flush_interruptibly();
  /// Comes before a call that blocks until the submitted work is done, and may throw InterruptedError.
  void wait_interruptibly() const;
  // As in `Stream`.
  void cancel();
  void set_submission_limit(double seconds);
  bool step();

  /// Lets `look` see the groups that a flush would run, the last first.
  void with_plan(FunctionRef<void(std::span<const Group>, const tune::Dispatcher&)> look);
  /// Submits the other queues of the device, if any of them may hold a reader of `node`.
  void flush_readers_of(const Node& node);
  /// Whether a queued operation reads any of these bytes.
  bool reads(const ByteRange& range);

  /// Lets `look` read the operation of one of this queue's nodes, unless that has run.
  void inspect(const Node& node, FunctionRef<void()> look) {
    const std::lock_guard lock(mutex_);
    if (!node.is_ready()) look();
  }

  /// Submits all that is queued, and shows `recorder` what runs from now on. False if it has one already.
  bool start_recording(Recorder& recorder);
  /// Submits all that is queued first.
  void stop_recording();
  /// Submits all that is queued, and lets `work` use the stream with nothing in between.
  void run_alone(FunctionRef<void(FaultWords&)> work);

  /// Makes sure that this queue's later work may read `node`, whichever queue it belongs to.
  void order_after(Node& node);
  /// Holds this queue's later work back until `other` has done what it has submitted.
  void wait_for(const Queue& other) const;

  /// Copies part of a ready node of this queue to the host. It waits for no later work, if it can help it.
  void download(void* destination, const Node& node, const runtime::Binding& source, std::int64_t bytes);
  /// Whether `download` has a use for `Node::finished`.
  bool reads_beside_work() const;

  /// The wait for all streams has thrown this one's failure, and does not repeat it.
  std::atomic<bool> has_reported_failure = false;

 private:
  /// With `one_slice`, it stops where it would have to wait for the device.
  struct Extent {
    int newest = 0;  ///< The groups whose last operation is among so many stay behind.
    const Node* unwanted = nullptr;
    bool one_slice = false;
    bool* was_interrupted = nullptr;  ///< Without it, the interruption check is not asked.
  };

  void lock_and_run(const Extent& extent) noexcept;
  void run(const Extent& extent) noexcept;
  /// Without `has_single_outputs`, stops and returns false at a group that cannot run, since its failure
  /// would spoil outputs that merely share its kernel.
  bool run_groups(const Extent& extent, bool has_single_outputs);
  std::span<Group> plan(const Node* unwanted, bool has_single_outputs);
  void compact();
  void fail_all(std::exception_ptr error);

  runtime::Backend& backend_;
  bool is_host_;
  std::unique_ptr<runtime::CommandStream> stream_;
  std::once_flag has_reading_stream_;
  std::unique_ptr<runtime::CommandStream> reading_stream_;
  runtime::Allocator allocator_;
  KernelClock clock_{backend_};
  std::mutex sharing_mutex_;
  std::atomic<int> cancellations_ = 0;  ///< Those that wait for the lock.

  std::mutex mutex_;
  std::vector<NodeRef> pending_;
  int pushes_since_run_ = 0;
  bool has_reads_to_fuse_ = false;
  Planner planner_;
  Pacer pacer_{backend_, *stream_};
  Executor executor_;
  LoneOperations lone_operations_{*this};
};

/// Submits the work that `node` waits for.
inline void submit(Node& node) {
  if (!node.is_ready()) node.queue->flush();
}

}  // namespace raddle::fusion
