// The conformance suite checks each recurrence's first variant against references. Here the others must agree
// with that one.

#include <algorithm>
#include <cmath>
#include <functional>

#include "every_device.h"
#include "kernels/pending_problem.h"
#include "kernels/routine.h"

namespace raddle::kernels {
namespace {

using recurrent::Result;
using runtime::Capabilities;

/// Hands a variant the problem with its own routine back in place.
class Unwrapping final : public Variant {
 public:
  explicit Unwrapping(std::unique_ptr<Variant> variant) : variant_(std::move(variant)) {}

  std::string name() const override { return variant_->name(); }
  void build(const Problem& problem, runtime::Backend& backend) override;
  void launch(const Problem& problem, Launcher& launcher) const override;

 private:
  std::unique_ptr<Variant> variant_;
};

/// A routine with only its variant number `choice`, or its last. `offered` rises to the number that it has.
class Forced final : public Routine {
 public:
  Forced(std::shared_ptr<const Routine> routine, std::size_t choice, std::size_t& offered)
      : Routine(routine->traits()), routine_(std::move(routine)), choice_(choice), offered_(offered) {}

  static Problem unwrapped(Problem problem) {
    problem.routine = routine_of<Forced>(problem).routine_;
    return problem;
  }

  void write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const override {
    routine_->write_key(problem, capabilities, key);
    offered_ = std::max(offered_, routine_->variants(problem, capabilities).size());
    key.word(choice_);
  }

  Variants variants(const Problem& problem, const Capabilities& capabilities) const override {
    Variants all = routine_->variants(problem, capabilities);
    Variants one;
    one.push_back(std::make_unique<Unwrapping>(std::move(all[std::min(choice_, all.size() - 1)])));
    return one;
  }

 private:
  std::shared_ptr<const Routine> routine_;
  std::size_t choice_;
  std::size_t& offered_;
};

void Unwrapping::build(const Problem& problem, runtime::Backend& backend) {
  variant_->build(Forced::unwrapped(problem), backend);
}
void Unwrapping::launch(const Problem& problem, Launcher& launcher) const {
  variant_->launch(Forced::unwrapped(problem), launcher);
}

class RecurrentVariants : public DeviceTest {
 protected:
  /// Quarters from -0.5 to 0.5, plus `shift`.
  Tensor numbers(const Shape& shape, DType dtype, double shift = 0) {
    Tensor x = small_numbers(shape, dtype, device_, ++seed_) * 0.25 + shift;
    eval(x);
    return x;
  }

  /// Returns how many variants there were.
  static std::size_t check(const std::function<Result()>& run, double tolerance) {
    const Result first = run();
    const std::array expected = {first.output.to_vector<double>(), first.state.to_vector<double>()};
    std::size_t offered = 0;
    for (std::size_t choice = 1; choice == 1 || choice < offered; ++choice) {
      const Result result = run();
      force(fusion::TensorAccess::node(result.output), choice, offered);
      const std::array actual = {result.output.to_vector<double>(), result.state.to_vector<double>()};
      for (std::size_t part = 0; part < 2; ++part) {
        const auto is_near = [&](double a, double b) { return std::abs(a - b) <= tolerance; };
        EXPECT_TRUE(std::equal(expected[part].begin(), expected[part].end(), actual[part].begin(), is_near))
            << "variant " << choice << ", result " << part;
      }
    }
    return offered;
  }

  std::size_t check_delta_rule(std::int64_t length, std::int64_t value_size, DType dtype) {
    const Tensor q = numbers({1, length, 1, 32}, dtype);
    const Tensor k = numbers(q.shape(), dtype);
    const Tensor v = numbers({1, length, 2, value_size}, dtype);
    const Tensor g = numbers({1, length, 2}, float32, -0.5);
    const Tensor beta = numbers(g.shape(), dtype, 0.5);
    const recurrent::GatedDeltaOptions options{.normalize_qk = true,
                                               .initial_state = numbers({1, 2, 32, value_size}, float32)};
    return check([&] { return recurrent::gated_delta_rule(q, k, v, g, beta, options); },
                 dtype == float32 ? 1e-5 : 2e-3);
  }

 private:
  static void force(fusion::Node& node, std::size_t choice, std::size_t& offered) {
    if (node.is_ready()) return;
    if (node.routine && dynamic_cast<const Forced*>(node.routine.get()) == nullptr)
      node.routine = std::make_shared<Forced>(node.routine, choice, offered);
    for (const fusion::Input& input : node.inputs) {
      if (input.node) force(*input.node, choice, offered);
    }
  }

  int seed_ = 0;
};

TEST_P(RecurrentVariants, LinearRecurrence) {
  const Tensor a = numbers({1, 70, 132}, float32);
  const Tensor b = numbers(a.shape(), float32);
  EXPECT_GT(check([&] { return recurrent::linear_recurrence(a, b); }, 1e-5), 1U);
  const Tensor rows = numbers({5, 2056}, bfloat16);
  check([&] { return recurrent::linear_recurrence(rows, rows, {.axis = -1}); }, 1e-2);
}

TEST_P(RecurrentVariants, SelectiveScan) {
  const Tensor x = numbers({1, 70, 37}, float32, 0.5);
  const Tensor a = numbers({70, 12}, float32, -0.5);
  const Tensor b = numbers({1, 12, 37}, float32);
  EXPECT_GT(check([&] { return recurrent::selective_scan(x, x, a, b, b, {.z = x}); }, 1e-5), 0U);
}

TEST_P(RecurrentVariants, GatedDeltaRule) {
  EXPECT_GT(check_delta_rule(1, 40, float32), 0U);
  EXPECT_GT(check_delta_rule(13, 40, float32), 0U);
  if (!capabilities().matrix_rows || capabilities().software) return;
  EXPECT_GT(check_delta_rule(83, 128, float16), 1U);
}

INSTANTIATE_TEST_SUITE_P(Devices, RecurrentVariants,
                         testing::ValuesIn(DeviceTest::runtimes_and({"subgroups_of_32", "subgroups_of_64",
                                                                     "baseline"})),
                         DeviceTest::name);

}  // namespace
}  // namespace raddle::kernels
