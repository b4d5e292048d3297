#pragma once

#include "fusion/lowering.h"
#include "fusion/planner.h"
#include "tune/dispatcher.h"

namespace raddle::fusion {

/// Runs a small elementwise operation that is alone in its queue. Planning, lowering and classifying it would
/// take longer than its kernel, so their outcome is kept for the next one with just the same shapes.
class LoneOperations {
 public:
  explicit LoneOperations(Queue& queue);

  /// False, with nothing changed, if it is for the executor to run, or to fail.
  bool try_to_run(const NodeRef& operation, Planner& planner) noexcept;

 private:
  static constexpr int most_inputs = 3;
  static constexpr int most_axes = 6;

  /// All that the problem depends on, but for its addresses and scalars.
  struct Key {
    bool write(const Node& node);
    std::span<const std::uint64_t> used() const { return {words.data(), size}; }

    std::array<std::uint64_t, 2 + most_axes + most_inputs*(1 + most_axes)> words;
    std::size_t size = 0;
  };

  struct Known {
    std::vector<std::uint64_t> key;
    kernels::Problem problem;
    std::vector<int> inputs;  ///< For each binding but the last, which is the output.
    const kernels::Variant* variant = nullptr;
  };

  bool learn(const NodeRef& operation, Planner& planner, Known& known);
  void launch(Node& node, Known& known);

  Queue& queue_;
  tune::Dispatcher dispatcher_;
  Lowering lowered_;
  std::array<Known, 16> known_;
  std::size_t oldest_ = 0;
};

}  // namespace raddle::fusion
