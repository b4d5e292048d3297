// What goes wrong in a caller's kernel, and how it is tuned.

#include <gmock/gmock.h>

#include "core/format.h"
#include "fusion/engine_testing.h"
#include "raddle/kernel.h"

namespace raddle::kernel {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Each body is written on the line that its error has to name.
#define EXPECT_MISTAKE(words, ...)                                                  \
  EXPECT_THAT([&] { run([]([[maybe_unused]] const Code& code) { __VA_ARGS__; }); }, \
              ThrowsMessage<KernelError>(                                           \
                  AllOf(HasSubstr("faulty: "), HasSubstr(words), HasSubstr("custom_mistakes_test.cpp:"))))
#define IN_GROUP(...) \
  code.for_each_workgroup(2, 64, [&]([[maybe_unused]] const Workgroup& group) { __VA_ARGS__; })
#define IN_MAP(...) code.for_each_element(code.input(0), [&]([[maybe_unused]] const At& at) { __VA_ARGS__; })

std::string line(int number) { return text("custom_mistakes_test.cpp:{}", number); }

class Mistakes : public EngineTest {
 protected:
  ~Mistakes() override { set_checked(false); }

  static std::vector<float> run(Body body) {
    // A view, so that a step past its end stays inside its memory.
    const Tensor x = slice(ones({8, 100}, float32, Device::cpu()), {Slice{0, 4}, Slice{0, 32}});
    return Kernel("faulty", body)({x}, {4, 32}, float32).to_vector<float>();
  }
};

TEST_F(Mistakes, TheLineIsThatOfTheExpression) {
  constexpr int first = __LINE__;
  const Body body = [](const Code& code) {
    code.for_each_element(code.input(0), [&](const At& at) {
      const Value x = code.input(0).load(at);
      const Value masked = x & 1;
      code.output().store(at, masked);
    });
  };
  EXPECT_THAT([&] { run(body); },
              ThrowsMessage<KernelError>(HasSubstr(line(first + 4) + ": bit_and takes integers")));
  EXPECT_THAT(run([](const Code& code) { IN_MAP(code.output().store(at, 7)); }), Each(7))
      << "the next kernel works";
}

TEST_F(Mistakes, EachHasItsCause) {
  EXPECT_MISTAKE("calls none of", code.input(0));
  EXPECT_MISTAKE("there is no input 1", code.input(1));
  EXPECT_MISTAKE("there is no output -1", code.output(-1));
  EXPECT_MISTAKE("there is no scalar 0", code.scalar(0));
  EXPECT_MISTAKE("a constant called tile", code.constant("tile"));
  EXPECT_MISTAKE("has no axis 2", code.input(0).size(2));
  EXPECT_MISTAKE("only inside a skeleton", code.output().store({0}, 1));
  EXPECT_MISTAKE("skeleton, once", IN_MAP(IN_MAP()));
  EXPECT_MISTAKE("not a float", IN_MAP(code.input(0).load({code.input(0).load(at)})));
  EXPECT_MISTAKE("3 coordinates", IN_MAP(code.input(0).load({0, 0, 0})));
  EXPECT_MISTAKE("not 3", IN_MAP(code.input(0).load({0}, 3)));
  EXPECT_MISTAKE("2 and 4 lanes", IN_MAP(code.input(0).load({0}, 2) + code.input(0).load({0}, 4)));
  EXPECT_MISTAKE("Use select", IN_MAP(code.when(code.input(0).load({0}, 2) > 0, [] {})));
  EXPECT_MISTAKE("before it is given one", IN_MAP(code.output().store(at, Value())));
  EXPECT_MISTAKE("kernel that accumulates", IN_MAP(code.output().atomic(Fold::sum, {0}, 1)));
  EXPECT_MISTAKE("Use a variable", IN_GROUP(Value last; code.loop(0, 2, 1, [&](Value i) { last = i; });
                                            code.output().store({0}, last)));
  EXPECT_MISTAKE("sizes and scalars alone",
                 code.for_each_workgroup(cast(code.input(0).load({0}), int32), 32, [](const Workgroup&) {}));
  EXPECT_MISTAKE("this device has 1024 and", IN_GROUP(group.shared(float32, 1 << 20)));
  EXPECT_MISTAKE("multiple of 16 bytes", IN_GROUP(group.shared(float16, 512).left_fragment(0, 17)));
  EXPECT_MISTAKE("body threw: bad", throw std::runtime_error("bad"));
  EXPECT_MISTAKE("tensors cannot be used", zeros({1}, float32, Device::cpu()));
}

TEST_F(Mistakes, BadCallsAreRefusedAtOnce) {
  const Body body = [](const Code& code) { IN_MAP(code.output().store(at, 1)); };
  for (const char* name : {"", "1st", "a b", "x() {}", "é"})
    EXPECT_THROW(Kernel(name, body), ValueError) << name;
  EXPECT_THROW(Kernel("none", nullptr), ValueError);
  EXPECT_THROW(Kernel("twins", body, {.variants = {{"a"}, {"a"}}}), ValueError);
  const Kernel kernel("plain", body);
  const Tensor x = ones({2}, float32, Device::cpu());
  EXPECT_THROW(kernel({x}, {-1}, float32), ValueError);
  EXPECT_THROW(kernel({x}, {2}, complex64), TypeError);
  EXPECT_THROW(kernel({Tensor()}, {2}, float32), ValueError);
  EXPECT_THROW(kernel(std::vector(16, x), {2}, float32), ValueError);
  EXPECT_THROW(kernel.run({x}, {}), ValueError);
  EXPECT_THROW(kernel.run({x}, {{{0}}, {{2}}}), ValueError);
  EXPECT_THROW(Elementwise("unary", [](Value a) { return a; })(x, x), TypeError);
}

#if RADDLE_WITH_INTERPRETER
TEST_F(Mistakes, TheCheckedModeCatchesWhatHardwareLetsPass) {
  set_checked(true);
  EXPECT_MISTAKE("index 32 on axis 1 of input 0, whose size is 32",
                 IN_MAP(code.input(0).load({at.row(), at.column() + 1})));
  EXPECT_MISTAKE("index -1 on the elements of output 0",
                 IN_GROUP(code.output().store({group.thread() - 1}, 1)));
  EXPECT_MISTAKE("index 63 of a shared array, whose size is 63",
                 IN_GROUP(group.shared(float32, 63).store(group.thread(), 1)));
  EXPECT_MISTAKE("thread 1 writes element 0, which thread 0 writes",
                 IN_GROUP(group.shared(float32, 4).store(0, group.thread())));
  EXPECT_MISTAKE("not all threads reach", IN_GROUP(code.when(group.thread() < 32, [&] { group.barrier(); })));
  EXPECT_MISTAKE("divided by zero", IN_GROUP(code.output().store({0}, 1 / group.id())));
  EXPECT_MISTAKE("misaligned", IN_GROUP(code.output().store({0}, lane(code.input(0).load({0, 1}, 4), 0))));
}

TEST_F(Mistakes, ARaceNamesBothLinesAndABarrierEndsIt) {
  constexpr int first = __LINE__;
  static const Kernel reverse("reverse", [](const Code& code) {
    code.for_each_workgroup(1, 16, [&](const Workgroup& group) {
      const Array staged = group.shared(int32, 16);
      staged.store(group.thread(), group.thread());
      if (code.constant("waits") != 0) group.barrier();
      code.output().store({group.thread()}, staged.load(15 - group.thread()));
    });
  });
  const auto run_if = [](int waits) {
    return reverse({}, {16}, int32, {.constants = {{"waits", waits}}, .device = Device::cpu()});
  };
  set_checked(true);
  EXPECT_THAT([&] { run_if(0).to_vector<int>(); },
              ThrowsMessage<KernelError>(AllOf(HasSubstr(line(first + 6) + ": a race in shared memory"),
                                               HasSubstr("writes at "), HasSubstr(line(first + 4) + ","))));
  EXPECT_EQ(run_if(1).device(), Device::cpu());
  EXPECT_EQ(run_if(1).to_vector<int>()[1], 14);
}
#endif

#if RADDLE_WITH_AUTOTUNE
TEST_F(Mistakes, VariantsAreTunedUnderTheCallersKeyAndAWrongOneLoses) {
  static const Kernel kernel(
      "settle",
      [](const Code& code) {
        code.for_each_row(code.input(0), [&](const Row& row) {
          const Variable value = code.variable(code.input(0).load({row.index(), 0}));
          code.loop(0, code.constant("rounds"), 1, [&](Value) { value.set(sqrt(value)); });
          code.output().store({row.index()}, value);
        });
      },
      {.variants = {{"slow", {{"rounds", 4000}}}, {"wrong", {{"rounds", 0}}}, {"quick", {{"rounds", 40}}}}});
  use_fresh_cache();
  set_autotune(true);
  const auto call = [](std::int64_t rows, std::int64_t key) {
    const Tensor x = full({rows, 1}, 9, float32, Device::cpu());
    eval(x);
    return kernel({x}, {rows}, float32, {.tune_key = {{key}}});
  };
  const auto trials_of = [&](std::int64_t rows, std::int64_t key) {
    const std::int64_t before = stats().tuning_trials;
    EXPECT_THAT(call(rows, key).to_vector<float>(), Each(1));
    return stats().tuning_trials - before;
  };
  EXPECT_EQ(trials_of(64, 1), 3);
  EXPECT_THAT(explain(call(500, 1)), HasSubstr("variant  quick"));
  EXPECT_EQ(trials_of(500, 1), 0);
  EXPECT_EQ(trials_of(64, 2), 3);
}
#endif

}  // namespace
}  // namespace raddle::kernel
