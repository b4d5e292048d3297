#include "kernels/routine.h"

#include <gmock/gmock.h>

#include "core/arithmetic.h"
#include "every_device.h"
#include "fusion/graph.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/error.h"
#include "raddle/indexing.h"
#include "raddle/stats.h"
#include "raddle/stream.h"

namespace raddle::kernels {
namespace {

using testing::ElementsAre;

/// Sums its operands, element by element. An operand below 0 counts as a bad index.
class Sum final : public SingleKernelRoutine {
 public:
  enum class Mode : std::uint8_t { plain, with_epilogue, updating, with_count };

  Sum(std::int64_t count, Mode mode)
      : SingleKernelRoutine(
            {.name = "test_sum",
             .epilogue_space = mode == Mode::with_epilogue ? std::optional(Shape{1, count, 1}) : std::nullopt,
             .checked_extent = count}),
        count_(count),
        mode_(mode) {}

  void write_key(const Problem&, const runtime::Capabilities&, KeyWriter& key) const override {
    key.fields(mode_);
  }

  ir::Kernel trace(const Problem& problem, const runtime::Capabilities& capabilities) const override {
    const lang::TeamShape shape{.teams = capabilities.is_gpu() ? group_size : 1};
    Builder builder("test_sum", shape.threads());
    FusedCode code(builder, problem);
    lang::Team team(builder, capabilities.subgroup_size, shape, problem.index_dtype);
    const int terms = static_cast<int>(problem.operand_dtypes.size()) - (mode_ == Mode::with_count ? 1 : 0);
    team.for_each_task(code.next_argument(), code.index(group_size), [&](Value at) {
      Value sum = mode_ == Mode::updating ? result_array(code).load(at) : builder.constant(0, float32);
      for (int i = 0; i < terms; ++i) sum = sum + operand_array(code, i).load(at);
      report_bad_index(code, sum < 0);
      team.once([&] {
        if (mode_ == Mode::with_count) operand_array(code, terms).store(at, builder.constant(terms, int32));
        if (mode_ != Mode::with_epilogue) return result_array(code).store(at, sum);
        const Point batch = code.along(code.origin(), problem.axes[0], code.index(0));
        code.finish_anchor(code.along(batch, problem.axes[1], at), {.index = code.index(0)}, sum);
      });
    });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem&, Launcher& launcher) const override {
    launcher.add({count_});
    return ceil_div(count_, group_size);
  }

 private:
  static constexpr int group_size = 32;

  std::int64_t count_;
  Mode mode_;
};

class Routines : public DeviceTest {
 protected:
  Tensor counting() const { return arange(0, 3, 1, float32, device_); }
  Tensor sum_of(const std::vector<Tensor>& operands, Sum::Mode mode) const {
    return fusion::run(std::make_shared<Sum>(3, mode), operands, {3}, float32, device_);
  }
};

TEST_P(Routines, TakeManyPendingOperands) {
  const Tensor x = counting();
  const Tensor sum = sum_of({x, x + 1, x + 2, x * 2, x * 3}, Sum::Mode::plain) * 2;
  EXPECT_THAT(sum.to_vector<float>(), ElementsAre(6, 22, 38));
}

TEST_P(Routines, FuseLaterStepsIntoAnEpilogue) {
  const Tensor x = counting();
  synchronize();
  const std::int64_t before = stats().kernels_launched;
  const Tensor result = sum_of({x, x}, Sum::Mode::with_epilogue) * x + 1;
  EXPECT_THAT(result.to_vector<float>(), ElementsAre(1, 3, 9));
  EXPECT_EQ(stats().kernels_launched - before, 1);
}

TEST_P(Routines, LeaveFurtherResultsEvenIfTheFirstIsDropped) {
  const Tensor x = counting();
  const Tensor reserved = fusion::reserve({3}, int32, device_);
  const Tensor counts = fusion::written_by(sum_of({x, x, reserved}, Sum::Mode::with_count), reserved) + 1;
  EXPECT_THAT(counts.to_vector<int>(), ElementsAre(3, 3, 3));
}

TEST_P(Routines, UpdateAViewAfterItsEarlierReaders) {
  Tensor x = slice(arange(0, 5, 1, float32, device_), {Slice{2}});
  const Tensor before = x * 10;
  fusion::update(x, std::make_shared<Sum>(3, Sum::Mode::updating), std::array{counting()});
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(2, 4, 6));
  EXPECT_THAT(before.to_vector<float>(), ElementsAre(20, 30, 40));
}

TEST_P(Routines, ReportABadIndexOnEveryResult) {
  const Tensor reserved = fusion::reserve({3}, int32, device_);
  const Tensor sum = sum_of({counting() - 1, reserved}, Sum::Mode::with_count);
  const Tensor counts = fusion::written_by(sum, reserved);
  EXPECT_THROW(sum.to_vector<float>(), IndexError);
  EXPECT_THROW(counts.to_vector<int>(), IndexError);
}

INSTANTIATE_TEST_SUITE_P(Devices, Routines, testing::ValuesIn(DeviceTest::runtimes_and({"baseline"})),
                         DeviceTest::name);

}  // namespace
}  // namespace raddle::kernels
