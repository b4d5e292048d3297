#include "ops/einsum_order.h"

#include <algorithm>
#include <optional>

#include "ops/einsum_tree.h"
#include "runtime/cpu/thread_pool.h"

namespace raddle::ops {
namespace {

constexpr int chains = 8;

Order best_of_all(const OrderProblem& problem) {
  std::vector<Incidence> indices;
  indices.reserve(problem.extents.size());
  for (const double extent : problem.extents) indices.push_back({0, false, extent});
  for (const int index : problem.output) indices[index].is_open = true;
  for (std::size_t tensor = 0; tensor < problem.tensors.size(); ++tensor) {
    for (const int index : problem.tensors[tensor]) indices[index].tensors |= 1U << tensor;
  }
  return exact_order(static_cast<int>(problem.tensors.size()), indices, problem.cost).first;
}

/// Callers often list a lattice row by row, or a circuit gate by gate, which is hard to beat.
Order as_listed(int tensors) {
  Order order = {{0, 1}};
  for (int next = 2; next < tensors; ++next) order.push_back({tensors + next - 2, next});
  return order;
}

void keep_better(ContractionTree& best, const ContractionTree& other) {
  if (other.cost() < best.cost()) best = other;
}

/// One independent search. `sweeps` is its effort.
ContractionTree run_chain(const OrderProblem& problem, ContractionTree best, int chain, std::int64_t sweeps) {
  Dice dice(chain);
  const bool starts_anew = chain > 0;
  if (starts_anew) best = ContractionTree(problem, greedy_order(problem, &dice));
  for (std::int64_t attempt = 0; starts_anew && attempt < sweeps / 200; ++attempt)
    keep_better(best, ContractionTree(problem, greedy_order(problem, &dice)));
  // A warm start forgets the first order, and a cool one refines it.
  ContractionTree tree = best;
  tree.anneal(sweeps, chain % 2 == 1 ? 1 : 5, 20, dice);
  keep_better(best, tree);
  best.polish(problem.tensors.size() <= 40 ? 9 : 7, dice);
  return best;
}

}  // namespace

Order find_order(const OrderProblem& problem, double effort) {
  const int tensors = static_cast<int>(problem.tensors.size());
  if (tensors <= 2) return Order(tensors - 1, {0, 1});
  if (tensors <= most_exact_tensors) return ContractionTree(problem, best_of_all(problem)).order();
  ContractionTree best(problem, greedy_order(problem, nullptr));
  if (effort == 0) return best.order();
  keep_better(best, ContractionTree(problem, as_listed(tensors)));

  // A costly network repays a longer search.
  const double words = static_cast<double>(problem.extents.size()) / 64 + 4;
  const double affordable = 4e7 / (tensors * words);
  const double sweeps =
      std::min(std::clamp(best.cost() / tensors / 1e4, 1500.0, 8000.0), affordable) * effort;
  std::array<std::optional<ContractionTree>, chains> found;
  runtime::parallel_for(chains, [&](std::int64_t first, std::int64_t stop) {
    for (auto chain = static_cast<int>(first); chain < stop; ++chain)
      found[chain] = run_chain(problem, best, chain, static_cast<std::int64_t>(sweeps));
  });
  for (const std::optional<ContractionTree>& tree : found) keep_better(best, *tree);
  Dice dice(chains);
  best.polish(tensors <= 40 ? 13 : tensors <= 100 ? 11 : 9, dice);
  return best.order();
}

}  // namespace raddle::ops
