#pragma once

#include <span>
#include <vector>

#include "fusion/group.h"

namespace raddle::fusion {

/// Cuts a queue into groups, in one pass from the last operation to the first. By the time it reaches a node
/// it has placed all of the node's readers, so it can either compute the node inside their group or give it a
/// group of its own. It keeps its memory from one plan to the next.
class Planner {
 public:
  explicit Planner(const runtime::Capabilities& capabilities) : capabilities_(capabilities) {}

  /// The groups, the last to run first. Tensors that refer to `unwanted` do not make it an output.
  std::span<Group> plan(std::span<const NodeRef> nodes, const Node* unwanted,
                        bool has_single_outputs = false);
  /// Ends the last plan, whose groups must no longer be used.
  void finish() { kept_.clear(); }

 private:
  struct Use {
    int group;
    int slot;
    int next;
  };
  struct Readers {
    int first_use = -1;
    int pinned_by = -1;  ///< The first group to run that needs the node in memory.
  };

  void place(Node& node, bool is_held);
  void start_group(Node& node, const char* stop);
  /// Returns false, and notes why a node does not join a group.
  bool refuse(const char* reason) {
    refusal_ = reason;
    return false;
  }
  /// Makes `node` part of a group that reads it, if that is possible and pays.
  bool try_to_join(int group, Node& node, bool is_stored);
  bool fits(const Group& group, const Node& node, bool is_stored);
  /// The device's bindings that the node's memory takes, or will take.
  int windows_of(const Node& node) const;
  bool would_delay_past_write(const Group& group, const Node& node) const;
  bool admits_elementwise(Group& group, const Node& node, int slot);
  bool admits_reduction(Group& group, const Node& node, int slot);
  bool admits_anchor(Group& group, const Node& node, int slot);
  bool allows_several_passes(const Group& group, std::uint64_t inner) const;
  /// Finds the views of the node's inputs for each of `instances_`, splitting dimensions as needed.
  bool compose_inputs(Group& group, const Node& node);
  void compute_in(int group, Node& node);
  void pin(int group, const Node& node);

  const runtime::Capabilities& capabilities_;
  const char* refusal_ = "";
  bool fuses_ = true;
  bool has_single_outputs_ = false;
  std::vector<Group> groups_;
  int group_count_ = 0;
  std::vector<Readers> readers_;
  std::vector<Use> uses_;
  std::vector<std::pair<const Node*, int>>
      writes_;                  ///< A base, and the position of the write that replaces it.
  std::vector<int> instances_;  ///< The slots of the node that is being placed.
  std::vector<Layout> input_maps_;
  std::vector<NodeRef> kept_;
};

}  // namespace raddle::fusion
