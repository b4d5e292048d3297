#pragma once

#include <random>
#include <vector>

#include "ir/builder.h"

namespace raddle::ir {

/// A seeded tangle of int32 arithmetic, variables, loops and branches that reads and writes binding 0.
class RandomKernel {
 public:
  static constexpr int lanes = 4;
  static constexpr int elements = 64;

  explicit RandomKernel(unsigned seed) : random_(seed) {
    values_ = {builder_.iota(int32, lanes), splat(builder_.group_id(int32), lanes)};
    variables_.emplace_back(values_.front());
    block(3, 40);
  }

  Kernel take() { return builder_.take(); }

 private:
  int below(std::size_t bound) { return static_cast<int>(random_() % bound); }
  Value value() { return values_[values_.size() - 1 - below(below(2) == 0 ? values_.size() : 2)]; }
  Value scalar() { return reduce_lanes(Op::add, value()); }
  Value place() { return (scalar() & (elements / lanes - 1)) * lanes; }

  void block(int depth, int statements) {
    const std::size_t visible_values = values_.size();
    const std::size_t visible_variables = variables_.size();
    for (int i = 0; i < statements; ++i) statement(depth);
    values_.resize(visible_values);
    variables_.resize(visible_variables);
  }

  void statement(int depth) {
    constexpr std::array arithmetic = {Op::add,    Op::subtract, Op::multiply, Op::bit_and,
                                       Op::bit_or, Op::bit_xor,  Op::maximum};
    const auto nested = [&] { block(depth - 1, below(10)); };
    const Variable variable = variables_[below(variables_.size())];
    const Value x = value();
    const Op op = arithmetic[below(arithmetic.size())];
    switch (below(depth > 0 ? 12 : 9)) {
      case 0: return values_.push_back(builder_.constant(below(4) - 1, x.type()));
      case 1: return values_.push_back(memory_.load(place(), lanes));
      case 2: return memory_.store(place(), x);
      case 3: return values_.push_back(variable.get());
      case 4: return variable.set(x);
      case 5: return variables_.push_back(Variable(x));
      case 9: return builder_.when((scalar() & 1) == 0, nested);
      case 10: return builder_.when((scalar() & 2) == 0, nested, nested);
      case 11:
        return builder_.loop(0, scalar() & 3, 1, [&](Value counter) {
          values_.push_back(x + counter);
          nested();
          values_.pop_back();
        });
      default: return values_.push_back(apply(op, {x, value()}));
    }
  }

  std::mt19937 random_;
  Builder builder_{"tangle"};
  Array memory_ = builder_.global(0, int32);
  std::vector<Value> values_;
  std::vector<Variable> variables_;
};

inline std::vector<std::int32_t> random_kernel_input() {
  std::vector<std::int32_t> elements(RandomKernel::elements);
  std::minstd_rand random;
  for (std::int32_t& element : elements) element = static_cast<std::int32_t>(random());
  return elements;
}

}  // namespace raddle::ir
