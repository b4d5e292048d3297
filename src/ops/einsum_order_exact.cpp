// Dynamic programming over the subsets of the tensors.

#include <bit>

#include "ops/einsum_order.h"

namespace raddle::ops {
namespace {

/// Makes each entry the product of those of its subsets.
void multiply_over_subsets(std::vector<double>& table) {
  for (std::size_t bit = 1; bit < table.size(); bit *= 2) {
    for (std::size_t set = bit; set < table.size(); set = (set + 1) | bit) table[set] *= table[set ^ bit];
  }
}

int append_steps(std::uint32_t set, const std::vector<std::uint32_t>& best_part, int tensors, Order& order) {
  if (std::has_single_bit(set)) return std::countr_zero(set);
  const int first = append_steps(best_part[set], best_part, tensors, order);
  const int second = append_steps(set ^ best_part[set], best_part, tensors, order);
  order.push_back({first, second});
  return tensors + static_cast<int>(order.size()) - 1;
}

}  // namespace

std::pair<Order, double> exact_order(int tensors, std::span<const Incidence> indices, const StepCost& cost) {
  const std::uint32_t all = (1U << tensors) - 1;
  // For each set, the product of the extents of the indices that no other tensor has; and of those that are
  // summed within it.
  std::vector<double> own(all + 1, 1);
  std::vector<double> summed(all + 1, 1);
  for (const Incidence& index : indices) {
    own[index.tensors] *= index.extent;
    if (!index.is_open) summed[index.tensors] *= index.extent;
  }
  multiply_over_subsets(own);
  multiply_over_subsets(summed);
  for (double& product : summed) product = 1 / product;

  std::vector<double> least(all + 1, 0);
  std::vector<std::uint32_t> best_part(all + 1);
  for (std::uint32_t set = 3; set <= all; ++set) {
    if (std::has_single_bit(set)) continue;
    const double touched = own[all] / own[all ^ set];
    const double size = touched * summed[set];
    const std::uint32_t rest = set & (set - 1);
    double best = INFINITY;
    best_part[set] = set ^ rest;
    for (std::uint32_t part = rest; part != 0; part = (part - 1) & rest) {
      const std::uint32_t other = set ^ part;
      const double before = least[part] + least[other];
      if (before >= best) continue;
      if (const double total = before + cost(touched * summed[part] * summed[other], size); total < best) {
        best = total;
        best_part[set] = other;
      }
    }
    least[set] = best;
  }
  Order order;
  append_steps(all, best_part, tensors, order);
  return {order, least[all]};
}

}  // namespace raddle::ops
