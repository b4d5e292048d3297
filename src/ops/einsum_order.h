#pragma once

#include <array>
#include <cmath>
#include <span>

#include "ops/einsum_network.h"

// The search for an order of contraction. Its effort is counted and never timed, so it always gives the same.

namespace raddle::ops {

/// The tensors are numbered first, and then the product of each pair.
using Order = std::vector<std::array<int, 2>>;

/// What an order is judged by: the sum of its steps' costs.
struct StepCost {
  double per_element = 0;          ///< Of a step's result, in flops.
  double largest_size = INFINITY;  ///< A larger result will have to be sliced.

  /// `volume` is the product of the extents of all the step's indices, and `size` of those that stay.
  double operator()(double volume, double size) const {
    const double cost = (volume > 1.5 * size ? 2 : 1) * volume + per_element * size;
    return size > largest_size ? cost * (size / largest_size) : cost;
  }
};

/// Every index is in two of the tensors, or in one and the output.
struct OrderProblem {
  std::vector<Legs> tensors;
  Legs output;
  std::vector<double> extents;
  StepCost cost;
};

/// The best order for a few tensors, and a good one for many.
Order find_order(const OrderProblem& problem, double effort);

/// An index as the exact search sees it.
struct Incidence {
  std::uint32_t tensors;  ///< A bit for each that has it.
  bool is_open;           ///< It stays in the result.
  double extent;
};

inline constexpr int most_exact_tensors = 15;

/// The cheapest of all orders, outer products included, and its cost.
std::pair<Order, double> exact_order(int tensors, std::span<const Incidence> indices, const StepCost& cost);

/// SplitMix64. The standard's distributions differ between libraries.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
  }
  /// Above 0 and below 1.
  double fraction() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }

 private:
  std::uint64_t state_;
};

/// Always contracts the neighbours whose product outgrows them least. With `dice`, by a blurred measure.
Order greedy_order(const OrderProblem& problem, Dice* dice);

}  // namespace raddle::ops
