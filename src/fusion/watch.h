#pragma once

#include <atomic>
#include <memory>

#include "fusion/node.h"

namespace raddle::fusion {

/// Follows one of the caller's tensors through its writes, each of which makes a new node, and keeps none of
/// them alive. A recording finds the tensors that its function reaches for in this way.
struct Watch {
  Node* node = nullptr;
  std::atomic<std::uint64_t> moves = 0;
  /// How often one of several tensors of the node was written, which may or may not have been that one.
  std::atomic<std::uint64_t> doubts = 0;
};

std::shared_ptr<Watch> watch_of(Node& node);
/// Null if the node is gone.
NodeRef watched_node(const Watch& watch);
/// `to` has no watch yet.
void move_watch(Node& from, Node& to);
void end_watch(const Node& node);

}  // namespace raddle::fusion
