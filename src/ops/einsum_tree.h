#pragma once

#include "ops/einsum_order.h"

namespace raddle::ops {

/// An order as a binary tree, which local changes improve.
class ContractionTree {
 public:
  ContractionTree(const OrderProblem& problem, const Order& order);

  double cost() const;
  /// Of each pair of subtrees, the one that needs more memory on its way goes first.
  Order order() const;

  /// Tries one rotation at each node in each sweep, and takes fewer of the costlier ones as it cools. `first`
  /// and `last` are inverse temperatures.
  void anneal(std::int64_t sweeps, double first, double last, Dice& dice);
  /// Gives each costly part of up to `width` subtrees its best order, until none changes.
  void polish(int width, Dice& dice);

 private:
  using Word = std::uint64_t;

  struct Node {
    std::array<int, 2> children = {-1, -1};
    double size = 1;
    double cost = 0;
  };

  bool is_leaf(int node) const { return node < leaves_; }
  int root() const { return static_cast<int>(nodes_.size()) - 1; }
  Word* legs(int node) { return &legs_[node * words_]; }

  /// The product of the extents of one word's indices.
  double volume_of(std::size_t word, Word bits) const;
  /// Sets a node's size and cost from its legs and its children's.
  void measure(int node);
  /// Makes the steps of `order` the nodes `slots`, above `parts`. The last slot has its legs already.
  void rebuild(const Order& order, std::vector<int> parts, std::span<const int> slots);
  void try_rotation(int node, double coldness, Dice& dice);
  bool reorder_below(int node, int width, Dice& dice);

  const OrderProblem* problem_;
  int leaves_;
  std::size_t words_;
  std::vector<Node> nodes_;  ///< The leaves come first, and the root last.
  std::vector<Word> legs_;   ///< A set of indices for each node.
  /// For each byte of a set and each value of it, the product of its indices' extents.
  std::vector<std::array<double, 256>> volumes_;
};

}  // namespace raddle::ops
