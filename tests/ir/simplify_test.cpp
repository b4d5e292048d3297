#include "ir/kernel_testing.h"
#include "ir/passes.h"
#include "ir/random_kernel.h"

namespace raddle::ir {
namespace {

class Simplify : public testing::Test {
 protected:
  Kernel finish() {
    Kernel kernel = finalize(builder.take());
    verify(kernel);
    return kernel;
  }

  /// The opcodes, but for the constants and arguments.
  std::string outline() {
    std::string names;
    for (const Instruction& instruction : finish().body) {
      if (instruction.op == Op::constant || instruction.op == Op::argument) continue;
      names.append(names.empty() ? "" : " ").append(info(instruction.op).name);
    }
    return names;
  }

  Builder builder{"test"};
  Array array = builder.global(0, int32);
  Value x = builder.argument(0, int32);
  Value flag = builder.argument(1, bool_);
};

TEST_F(Simplify, MergesPureInstructionsButNotLoads) {
  const Value first = array.load(x * 3);
  const Value second = array.load(x * 3);
  array.store(0, first - second);
  EXPECT_EQ(outline(), "multiply load load subtract store");
}

TEST_F(Simplify, DoesNotMergeAcrossBranches) {
  const auto divide = [&] { array.store(0, 7 / x); };
  builder.when(flag, divide, divide);
  divide();
  EXPECT_EQ(outline(), "begin_if divide store begin_else divide store end_if divide store");
}

TEST_F(Simplify, DropsWhatNoEffectNeeds) {
  const Variable unread(x);
  builder.loop(0, x, 1,
               [&](Value i) { builder.when(flag, [&] { unread.set(unread.get() + array.load(i)); }); });
  builder.when(
      flag, [] {}, [&] { builder.append(Op::barrier, {}); });
  EXPECT_EQ(outline(), "begin_if begin_else barrier end_if");
}

TEST_F(Simplify, FoldsIntegerIdentitiesAndConstants) {
  const Value six = builder.constant(2, int32) * 3;
  array.store(((x + 0) * 1 - 0) / 1 + x * 0 + x % 1, select(six < 7, cast(cast(six << 6, int8), int32), x));
  const Kernel kernel = finish();
  ASSERT_EQ(kernel.body.size(), 3U) << print(kernel);
  EXPECT_EQ(static_cast<std::int32_t>(kernel.body[1].immediate), -128);
}

TEST_F(Simplify, LeavesFloatIdentitiesAndUndefinedDivisions) {
  array.store(builder.constant(1, int32) / 0, bitcast(bitcast(x, float32) * 0 + 0, int32));
  EXPECT_EQ(outline(), "divide bitcast multiply add bitcast store");
}

TEST_F(Simplify, SinksIntoBranchesButNotIntoLoops) {
  const Value for_loop = -x;
  const Value for_both = ~x;
  const Value for_one = abs(x);
  array.store(0, x);
  builder.when(
      flag,
      [&] {
        builder.loop(0, x, 1, [&](Value i) { array.store(i, for_loop); });
        array.store(1, for_both);
      },
      [&] { array.store(for_one, for_both); });
  EXPECT_EQ(outline(),
            "store bit_not begin_if negate begin_for store end_for store begin_else abs store end_if");
}

TEST(SimplifyOrder, DoesNotDependOnTheOrderOfTracing) {
  const auto trace = [](bool left_first) {
    Builder builder("order");
    std::array<Value, 2> sides;
    for (const int side : {left_first ? 0 : 1, left_first ? 1 : 0})
      sides[side] = builder.argument(side, int32) * (side + 2);
    builder.loop(0, builder.group_id(int32), 1,
                 [&](Value i) { builder.global(0, int32).store(i, sides[0] - sides[1]); });
    return print(finalize(builder.take()));
  };
  EXPECT_EQ(trace(true), trace(false));
}

TEST_F(Simplify, TakesVeryLongChains) {
  constexpr int length = 100000;
  Value chain = x;
  for (int i = 0; i < length; ++i) chain = chain * x;
  array.store(0, chain);
  EXPECT_EQ(count_of(finish(), Op::multiply), length);
}

TEST(SimplifyRandom, KeepsTheMeaningAndIsIdempotent) {
  const auto result_of = [](const Kernel& kernel) {
    std::vector<std::int32_t> elements = random_kernel_input();
    Interpreter(kernel, 1).run(std::array{buffer_of(elements)}, {}, 0, 2);
    return elements;
  };
  for (unsigned seed = 0; seed < 500; ++seed) {
    const Kernel kernel = RandomKernel(seed).take();
    const Kernel simple = finalize(kernel);
    ASSERT_EQ(result_of(simple), result_of(kernel)) << print(kernel);
    ASSERT_EQ(print(simplify(simple)), print(simple)) << seed;
  }
}

}  // namespace
}  // namespace raddle::ir
