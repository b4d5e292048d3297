#pragma once

#include <optional>

#include "fusion/tape.h"

namespace raddle::fusion {

/// Runs a tape again. Temporaries keep the memory that was planned for them. The launches go out in one of
/// two ways: one by one, on the arguments' and the results' own memory; or as the device's `Replay`, whose
/// addresses are fixed, so that arguments which move and all results are copied.
class Replayer {
 public:
  explicit Replayer(Tape tape);

  /// Whether this thread's work goes to the stream that the tape was made on.
  bool is_on_current_stream() const;
  /// The arguments are ready, and like those of the recording. Returns nothing, and has changed nothing, if
  /// the tape does not hold any more.
  std::optional<std::vector<Tensor>> run(std::span<const Tensor> arguments);

 private:
  /// One of the caller's tensors, as a call finds it.
  struct Found {
    NodeRef node;
    runtime::Binding start;
  };
  struct Slot {
    runtime::Binding start;  ///< Where the launches find the buffer.
    runtime::Block block;
    std::uint64_t moves = 0;  ///< Of its watch, when `start` was set.
    bool is_result = false;
    bool is_staged = false;  ///< An argument that is copied into `block`.
  };

  bool find_tensors(std::span<const Tensor> arguments, std::vector<Found>& found) const;
  void plan_memory();
  bool has_moved(std::size_t buffer, const Found& found) const;
  bool is_worth_fixing() const;
  void place_buffers(std::span<const Found> found);
  void fix_addresses();
  /// Null for the buffers that are no results.
  std::vector<NodeRef> allocate_results();
  void run_host_steps();
  void launch_steps(kernels::Launcher& launcher, bool is_timed = false);
  Faults launch(std::span<const Found> found, std::span<const NodeRef> results, FaultWords& words);

  Tape tape_;
  Queue& queue_;
  kernels::Launcher launcher_;
  std::vector<Slot> slots_;  ///< For each buffer, once memory is planned.
  std::vector<runtime::Block> temporaries_;
  std::vector<std::int32_t> words_;  ///< Of all the host steps and checks, so that one upload sets them.
  runtime::Block device_words_;

  bool fixes_addresses_;
  std::optional<runtime::Allocator> workspaces_;
  std::unique_ptr<runtime::Replay> replay_;
  std::int64_t replayed_launches_ = 0;
};

}  // namespace raddle::fusion
