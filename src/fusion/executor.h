#pragma once

#include <span>

#include "fusion/kernel_work.h"
#include "fusion/lowering.h"
#include "tune/dispatcher.h"

namespace raddle::fusion {

class Pacer;
class Recorder;

/// Runs one queue's groups: finds memory for their outputs, launches them, and passes their faults on.
class Executor {
 public:
  explicit Executor(Queue& queue);

  /// Clears the entries of `pending` that the group completes. A failure goes to the group's outputs.
  /// `pacer` may be null.
  void run(const Group& group, std::span<NodeRef> pending, tune::Dispatcher::LookAhead look_ahead,
           Pacer* pacer);
  const tune::Dispatcher& dispatcher() const { return dispatcher_; }
  FaultWords& fault_words() { return fault_words_; }

  Recorder* recorder = nullptr;

 private:
  /// Null unless it has made the node.
  Recorder* recorder_of(const Node& node) const;
  static void retire(const Group& group, std::span<NodeRef> pending);
  void provide_storage(const Group& group, std::span<NodeRef> pending);
  void bind_inputs();
  void bind_output(std::size_t index);
  /// A dead input whose memory the output can take, since each point reads it just where it writes.
  Node* find_donor(std::size_t index) const;
  void take_memory(Node& from, Node& to);
  void launch(const kernels::Variant& variant, const KernelWork* work, Pacer* pacer);
  void finish_checks();
  void pass_faults_on();

  Queue& queue_;
  tune::Dispatcher dispatcher_;
  FaultWords fault_words_;
  Lowering lowered_;
  std::vector<std::pair<int, std::shared_ptr<Fault>>> checks_;  ///< By step.
  std::vector<Faults> step_faults_;
};

}  // namespace raddle::fusion
