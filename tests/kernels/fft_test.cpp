// Every variant of a Fourier pass, on each shape of GPU and each instruction set, against the definition.

#include "raddle/fft.h"

#include <complex>
#include <numbers>

#include "every_device.h"
#include "kernels/pending_problem.h"
#include "runtime/cpu/instruction_set.h"

namespace raddle {
namespace {

using Number = std::complex<double>;

class FourierVariants : public DeviceTest {
 protected:
  /// Transforms `lines` lines, which lie side by side if `across`. Returns the number of variants.
  std::size_t check(std::int64_t length, std::int64_t lines, bool across, bool is_real,
                    DType index_dtype = int32) {
    const Shape shape = across ? Shape{length, lines} : Shape{lines, length};
    Tensor x = small_numbers(shape, float32, device_, 1);
    if (!is_real) x = x + small_numbers(shape, float32, device_, 2) * Number(0, 1);
    const std::vector<Number> points = x.to_vector<Number>();
    const std::int64_t bins = is_real ? length / 2 + 1 : length;
    std::vector<Number> roots(length);
    for (std::int64_t i = 0; i < length; ++i) {
      roots[i] =
          std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length));
    }
    std::vector<Number> expected(lines * bins);
    for (std::int64_t i = 0; i < lines * bins; ++i) {
      const std::int64_t line = across ? i % lines : i / bins;
      const std::int64_t bin = across ? i / lines : i % bins;
      for (std::int64_t at = 0; at < length; ++at) {
        expected[i] += points[across ? at * lines + line : line * length + at] * roots[at * bin % length];
      }
    }

    const Tensor result = (is_real ? fft::rfft : fft::fft)(x, {.axis = across ? 0 : 1});
    PendingProblem pending(result);
    kernels::Problem& problem = pending.problem();
    problem.index_dtype = index_dtype;
    fusion::Queue& queue = *fusion::Queue::current(device_);
    kernels::Launcher launcher(queue.backend(), queue.stream(), queue.allocator());
    const kernels::Variants variants = kernels::variants_for(problem, capabilities());
    for (const std::unique_ptr<kernels::Variant>& variant : variants) {
      pending.fill_output(0xfe);
      variant->build(problem, queue.backend());
      variant->launch(problem, launcher);
      const std::vector<Number> actual = pending.output().to_vector<Number>();
      double error = 0;
      for (std::size_t i = 0; i < actual.size(); ++i) error += std::norm(actual[i] - expected[i]);
      EXPECT_LT(error, 1e-11 * static_cast<double>(length * lines * bins))
          << variant->name() << " of " << to_string(shape);
    }
    return variants.size();
  }
};

TEST_P(FourierVariants, MatchTheDefinition) {
  EXPECT_GE(check(400, 11, false, true), capabilities().is_gpu() ? 2 : 1);
  if (capabilities().software && !capabilities().simulated) return;
  check(1024, 5, false, false);
  check(256, 19, true, false);
  check(24, 70, false, false, int64);
  check(74, 18, true, true);
  if (capabilities().is_gpu()) return;
  for (const auto set : {runtime::InstructionSet::baseline, runtime::InstructionSet::avx2}) {
    runtime::cap_instruction_set(set);
    check(840, 21, false, true);
    check(74, 21, true, false);
  }
  runtime::cap_instruction_set(runtime::widest_instruction_set());
}

INSTANTIATE_TEST_SUITE_P(Devices, FourierVariants,
                         testing::ValuesIn(DeviceTest::runtimes_and({"subgroups_of_32", "baseline"})),
                         DeviceTest::name);

}  // namespace
}  // namespace raddle
