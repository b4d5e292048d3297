#include <algorithm>
#include <queue>
#include <tuple>

#include "ops/einsum_order.h"

namespace raddle::ops {
namespace {

template <typename T>
using LeastFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

class GreedySearch {
 public:
  GreedySearch(const OrderProblem& problem, Dice* dice)
      : problem_(problem), dice_(dice), holders_(problem.extents.size()), is_open_(problem.extents.size()) {
    if (dice != nullptr) {
      credit_ = std::exp2(4 * dice->fraction() - 1.5);
      blur_ = std::exp2(-8 * dice->fraction());
    }
    for (const int index : problem.output) is_open_[index] = true;
    for (const Legs& legs : problem.tensors) add(legs);
    for (int tensor = 0; tensor < std::ssize(legs_); ++tensor) offer_pairs(tensor);
  }

  Order run() {
    while (!offers_.empty()) {
      const auto [score, a, b] = offers_.top();
      offers_.pop();
      if (is_left_[a] && is_left_[b]) offer_pairs(contract(a, b));
    }
    // What is left shares no index.
    LeastFirst<std::pair<double, int>> rest;
    for (int tensor = 0; tensor < std::ssize(legs_); ++tensor) {
      if (is_left_[tensor]) rest.emplace(sizes_[tensor], tensor);
    }
    while (rest.size() > 1) {
      const int a = rest.top().second;
      rest.pop();
      const int product = contract(a, rest.top().second);
      rest.pop();
      rest.emplace(sizes_[product], product);
    }
    return std::move(order_);
  }

 private:
  double size_of(const Legs& legs) const {
    double size = 1;
    for (const int index : legs) size *= problem_.extents[index];
    // Differences of sizes must stay numbers.
    return std::min(size, 1e300);
  }

  int add(Legs legs) {
    const int tensor = static_cast<int>(legs_.size());
    for (const int index : legs) holders_[index].push_back(tensor);
    sizes_.push_back(size_of(legs));
    legs_.push_back(std::move(legs));
    is_left_.push_back(true);
    return tensor;
  }

  Legs product_of(int a, int b) const {
    Legs legs = united(legs_[a], legs_[b]);
    std::erase_if(legs, [&](int index) {
      const std::vector<int>& holders = holders_[index];
      return !is_open_[index] &&
             std::ranges::all_of(holders, [&](int other) { return other == a || other == b; });
    });
    return legs;
  }

  int contract(int a, int b) {
    Legs legs = product_of(a, b);
    for (const int tensor : {a, b}) {
      is_left_[tensor] = false;
      for (const int index : legs_[tensor]) std::erase(holders_[index], tensor);
    }
    order_.push_back({a, b});
    return add(std::move(legs));
  }

  /// With the earlier tensors that it shares an index with.
  void offer_pairs(int tensor) {
    // An index that all tensors have, such as a batch, would make every pair a candidate.
    constexpr std::ptrdiff_t most_per_index = 12;
    std::vector<int> neighbours;
    for (const int index : legs_[tensor]) {
      const std::vector<int>& holders = holders_[index];
      const auto stop = std::ranges::lower_bound(holders, tensor);
      neighbours.insert(neighbours.end(), stop - std::min(stop - holders.begin(), most_per_index), stop);
    }
    for (const int other : legs_of(std::move(neighbours))) {
      const double growth = size_of(product_of(other, tensor)) - credit_ * (sizes_[other] + sizes_[tensor]);
      const double noise = dice_ != nullptr ? blur_ * std::log(-std::log(dice_->fraction())) : 0;
      offers_.emplace(std::asinh(growth) + noise, other, tensor);
    }
  }

  const OrderProblem& problem_;
  Dice* dice_;
  double credit_ = 1;  ///< How much it counts that two tensors go.
  double blur_ = 0;
  std::vector<std::vector<int>> holders_;  ///< Of each index, ascending.
  std::vector<bool> is_open_;
  std::vector<Legs> legs_;
  std::vector<double> sizes_;
  std::vector<bool> is_left_;
  LeastFirst<std::tuple<double, int, int>> offers_;
  Order order_;
};

}  // namespace

Order greedy_order(const OrderProblem& problem, Dice* dice) { return GreedySearch(problem, dice).run(); }

}  // namespace raddle::ops
