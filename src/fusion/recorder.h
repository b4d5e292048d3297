#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "fusion/tape.h"

namespace raddle::fusion {

class Lowering;

/// What a function makes goes to the default device, so a recording lasts only until that changes.
inline constinit std::atomic<std::int64_t> default_device_changes = 0;

/// While it lives, this thread's operations run as ever, and are also written on a tape. Whatever a replay
/// could not repeat is an obstacle, which leaves the call unharmed and only spoils the tape.
class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// Null unless this thread records.
  static Recorder* current() { return current_; }
  /// If this thread records, notes that the current operation `does` what a replay cannot.
  static void refuse(const char* does);

  /// While it lives, what this thread makes counts as having been there before the recording.
  class Pause {
   public:
    Pause() : paused_(std::exchange(current_, nullptr)) {}
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() { current_ = paused_; }

   private:
    Recorder* paused_;
  };

  /// What the function gets for a ready argument: the same memory under another name, which is never written.
  Tensor stand_in_for(const Tensor& argument, std::size_t index);
  /// Whether `x` is still that stand-in.
  bool stands_in(const Tensor& x, std::size_t index) const;
  /// Runs the step, and gives its words as int32.
  Tensor run_on_host(HostStep step, int words, Device device);
  /// A number that starts at 0, for the steps that concern one object.
  std::int64_t& tally(const void* object) { return tallies_[object]; }

  /// Submits the work, and makes every result a tensor of its own. The caller has dropped the stand-ins.
  std::optional<Tape> finish(std::span<Tensor> results);
  const std::string& obstacle() const { return obstacle_; }

  // What the engine reports.
  void note_draft(Node& node);
  void note_allocation(Node& node);
  void note_upload(Node& node);
  void note_shared_memory(Node& from, Node& to);
  void note_group(const Lowering& lowered, const kernels::Variant& variant, const KernelWork& work);
  void note_failure();
  /// Comes before `old` is replaced in the caller's tensor. `is_followed` if its watch can move on.
  void note_write(Node& old, bool is_followed);
  bool has_made(const Node& node) const { return node.recording == mark_; }
  /// Whether a replay could overwrite the input's memory with the output as well.
  bool may_donate(Node& input, Node& output);

 private:
  void add_obstacle(std::string obstacle);
  int add_buffer(Tape::Buffer buffer);
  /// Of a node that has memory.
  int buffer_of(Node& node);
  int check_buffer(const char* operation, std::int64_t extent);
  void add_copy(int to, int from, std::int64_t bytes);
  bool is_plain_result(const Tensor& x);
  /// Returns how many of the recorder's nodes they now are.
  std::int64_t settle_outside_tensors();
  /// Returns how many nodes they have.
  std::int64_t describe_results(std::span<const Tensor> results);
  void detach();

  static inline constinit thread_local Recorder* current_ = nullptr;

  /// Each of its nodes holds a copy, which also counts those that live.
  std::shared_ptr<const void> mark_;
  bool is_attached_ = false;
  std::unordered_map<const void*, std::int64_t> tallies_;
  std::vector<std::pair<NodeRef, Tensor>> arguments_;  ///< A stand-in, and what it stands for.

  /// Any thread may run the queue. Nothing is queued or flushed under this lock.
  std::recursive_mutex mutex_;
  Tape tape_;
  std::string obstacle_;
  std::unordered_map<const Watch*, int> outside_;
  std::vector<NodeRef> uploads_;
  std::vector<std::shared_ptr<Watch>> doubted_;
};

}  // namespace raddle::fusion
