#include "ops/einsum_tree.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace raddle::ops {

ContractionTree::ContractionTree(const OrderProblem& problem, const Order& order)
    : problem_(&problem),
      leaves_(static_cast<int>(problem.tensors.size())),
      words_(problem.extents.size() / 64 + 1),
      nodes_(2 * leaves_ - 1),
      legs_(nodes_.size() * words_),
      volumes_(8 * words_) {
  for (std::size_t byte = 0; byte < volumes_.size(); ++byte) {
    volumes_[byte][0] = 1;
    for (unsigned bits = 1; bits < 256; ++bits) {
      const std::size_t index = 8 * byte + std::countr_zero(bits);
      volumes_[byte][bits] =
          volumes_[byte][bits & (bits - 1)] * (index < problem.extents.size() ? problem.extents[index] : 1);
    }
  }
  const auto set_legs = [&](int node, const Legs& indices) {
    for (const int index : indices) legs(node)[index / 64] |= Word{1} << index % 64;
  };
  for (int leaf = 0; leaf < leaves_; ++leaf) set_legs(leaf, problem.tensors[leaf]);
  set_legs(root(), problem.output);
  std::vector<int> all(nodes_.size());
  std::iota(all.begin(), all.end(), 0);
  rebuild(order, {all.begin(), all.begin() + leaves_}, std::span(all).subspan(leaves_));
}

double ContractionTree::volume_of(std::size_t word, Word bits) const {
  if (bits == 0) return 1;
  const auto of_byte = [&](int byte) { return volumes_[8 * word + byte][bits >> 8 * byte & 0xff]; };
  return (of_byte(0) * of_byte(1) * (of_byte(2) * of_byte(3))) *
         (of_byte(4) * of_byte(5) * (of_byte(6) * of_byte(7)));
}

void ContractionTree::measure(int node) {
  Node& at = nodes_[node];
  double volume = 1;
  at.size = 1;
  for (std::size_t word = 0; word < words_; ++word) {
    volume *= volume_of(word, legs(at.children[0])[word] | legs(at.children[1])[word]);
    at.size *= volume_of(word, legs(node)[word]);
  }
  at.cost = problem_->cost(volume, at.size);
}

void ContractionTree::rebuild(const Order& order, std::vector<int> parts, std::span<const int> slots) {
  // Upwards, each step gets all the indices below it. Downwards, it keeps those that are needed beside or
  // above.
  for (std::size_t step = 0; step < order.size(); ++step) {
    const auto [a, b] = nodes_[slots[step]].children = {parts[order[step][0]], parts[order[step][1]]};
    parts.push_back(slots[step]);
    for (std::size_t word = 0; word < words_ && step + 1 < order.size(); ++word)
      legs(slots[step])[word] = legs(a)[word] | legs(b)[word];
  }
  for (auto slot = slots.rbegin(); slot != slots.rend(); ++slot) {
    const auto [a, b] = nodes_[*slot].children;
    for (std::size_t word = 0; word < words_; ++word) {
      const Word needed = legs(*slot)[word] | (legs(a)[word] & legs(b)[word]);
      legs(a)[word] &= needed;
      legs(b)[word] &= needed;
    }
    measure(*slot);
  }
}

double ContractionTree::cost() const {
  double total = 0;
  for (const Node& node : nodes_) total += node.cost;
  return total;
}

Order ContractionTree::order() const {
  // A chain is as deep as it is long, so nothing here recurses.
  std::vector<int> downwards = {root()};
  for (std::size_t at = 0; at < downwards.size(); ++at) {
    for (const int child : nodes_[downwards[at]].children) {
      if (child >= 0) downwards.push_back(child);
    }
  }
  const auto held = [&](int node) { return is_leaf(node) ? 0 : nodes_[node].size; };
  std::vector<double> peaks(nodes_.size());
  std::vector<int> steps(nodes_.size());
  std::vector<std::array<int, 2>> turns(nodes_.size());
  for (auto node = downwards.rbegin(); node != downwards.rend(); ++node) {
    if (is_leaf(*node)) continue;
    auto [a, b] = nodes_[*node].children;
    if (peaks[b] - held(b) > peaks[a] - held(a)) std::swap(a, b);
    turns[*node] = {a, b};
    steps[*node] = steps[a] + steps[b] + 1;
    peaks[*node] = std::max({peaks[a], held(a) + peaks[b], held(a) + held(b) + held(*node)});
  }
  Order order(leaves_ - 1);
  std::vector<int> first_step(nodes_.size());
  const auto last_step = [&](int node) { return first_step[node] + steps[node] - 1; };
  const auto number = [&](int node) { return is_leaf(node) ? node : leaves_ + last_step(node); };
  for (const int node : downwards) {
    if (is_leaf(node)) continue;
    const auto [a, b] = turns[node];
    first_step[a] = first_step[node];
    first_step[b] = first_step[node] + steps[a];
    order[last_step(node)] = {number(a), number(b)};
  }
  return order;
}

/// From ((kept, lifted), lowered) to ((kept, lowered), lifted).
void ContractionTree::try_rotation(int node, double coldness, Dice& dice) {
  const std::uint64_t choice = dice.bits();
  Node& upper = nodes_[node];
  const int side = static_cast<int>(choice & 1) ^ (is_leaf(upper.children[choice & 1]) ? 1 : 0);
  const int inner = upper.children[side];
  if (is_leaf(inner)) return;
  Node& lower = nodes_[inner];
  int& lowered = upper.children[1 - side];
  int& lifted = lower.children[choice >> 1 & 1];
  const int kept = lower.children[~choice >> 1 & 1];

  const auto new_legs = [&](std::size_t word) {
    return (legs(kept)[word] | legs(lowered)[word]) & (legs(lifted)[word] | legs(node)[word]);
  };
  double size = 1;
  double summed_below = 1;
  double summed_above = 1;
  for (std::size_t word = 0; word < words_; ++word) {
    const Word own = new_legs(word);
    size *= volume_of(word, own);
    summed_below *= volume_of(word, (legs(kept)[word] | legs(lowered)[word]) & ~own);
    summed_above *= volume_of(word, (own | legs(lifted)[word]) & ~legs(node)[word]);
  }
  const double lower_cost = problem_->cost(size * summed_below, size);
  const double upper_cost = problem_->cost(upper.size * summed_above, upper.size);
  const double ratio = (lower.cost + upper.cost) / (lower_cost + upper_cost);
  if (!(ratio >= 1 || std::pow(ratio, coldness) > dice.fraction())) return;
  for (std::size_t word = 0; word < words_; ++word) legs(inner)[word] = new_legs(word);
  std::swap(lowered, lifted);
  lower.size = size;
  lower.cost = lower_cost;
  upper.cost = upper_cost;
}

void ContractionTree::anneal(std::int64_t sweeps, double first, double last, Dice& dice) {
  for (std::int64_t sweep = 0; sweep < sweeps; ++sweep) {
    const double coldness = first + (last - first) * static_cast<double>(sweep) / static_cast<double>(sweeps);
    for (int node = leaves_; node <= root(); ++node) try_rotation(node, coldness, dice);
  }
}

bool ContractionTree::reorder_below(int node, int width, Dice& dice) {
  std::vector<int> parts = {node};
  std::vector<int> slots;
  double before = 0;
  while (std::ssize(parts) < width) {
    std::vector<int*> divisible;
    for (int& part : parts) {
      if (!is_leaf(part)) divisible.push_back(&part);
    }
    if (divisible.empty()) break;
    int& part = *divisible[dice.bits() % divisible.size()];
    slots.insert(slots.begin(), part);
    const Node& opened = nodes_[part];
    before += opened.cost;
    part = opened.children[0];
    parts.push_back(opened.children[1]);
  }
  std::vector<Incidence> indices;
  for (std::size_t word = 0; word < words_; ++word) {
    Word present = 0;
    for (const int part : parts) present |= legs(part)[word];
    for (; present != 0; present &= present - 1) {
      const Word bit = present & -present;
      Incidence index = {0, (legs(node)[word] & bit) != 0,
                         problem_->extents[64 * word + std::countr_zero(bit)]};
      for (std::size_t part = 0; part < parts.size(); ++part)
        index.tensors |= (legs(parts[part])[word] & bit ? 1U : 0U) << part;
      indices.push_back(index);
    }
  }
  const auto [order, after] = exact_order(static_cast<int>(parts.size()), indices, problem_->cost);
  if (!(after < before * (1 - 1e-9))) return false;
  rebuild(order, std::move(parts), slots);
  return true;
}

void ContractionTree::polish(int width, Dice& dice) {
  constexpr int most_passes = 12;
  // Parts are drawn by chance, so one pass with no gain proves little.
  for (int pass = 0, idle = 0; pass < most_passes && idle < 2; ++pass, ++idle) {
    const double negligible = cost() * 1e-4 / leaves_;
    for (int node = leaves_; node <= root(); ++node) {
      const auto [a, b] = nodes_[node].children;
      if (nodes_[node].cost + nodes_[a].cost + nodes_[b].cost > negligible &&
          reorder_below(node, width, dice))
        idle = -1;
    }
  }
}

}  // namespace raddle::ops
