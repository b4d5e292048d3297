// Checks the tuned tables against today's kernels, with no GPU.

#if RADDLE_WITH_CUDA && RADDLE_WITH_AUTOTUNE && RADDLE_WITH_FUSION

#include "../../tools/tuner/sweep.h"
#include "core/format.h"
#include "fusion/engine_testing.h"
#include "kernels/nvrtc_backend.h"
#include "tune/choice.h"
#include "tune/table.h"

namespace raddle::tune {
namespace {

using kernels::Launcher;
using kernels::Problem;
using kernels::Variants;

/// Passes for the Hopper card that a table was made on.
class ListedCard final : public IdleBackend, public runtime::WindowMapper {
 public:
  /// A backend lives as long as the process.
  static Device of(const Table& table) {
    static auto* cards = new std::map<std::string, ListedCard>;
    std::smatch parts;
    std::regex_match(table.device(), parts, std::regex(R"((.*), (\d+) compute units, (.*))"));
    EXPECT_EQ(parts[3], "sm_90a") << "this test knows only Hopper's capabilities";
    runtime::Capabilities capabilities = nvidia_capabilities(90);
    capabilities.compute_units = std::stoi(parts[2]);
    const DeviceInfo info{
        .description = parts[1], .compute_units = capabilities.compute_units, .features = {parts[3]}};
    return cards->try_emplace(table.device(), info, capabilities).first->second.device();
  }

  using IdleBackend::IdleBackend;

  std::unique_ptr<runtime::Executable> build_native(const runtime::NativeKernel& /*kernel*/) override {
    return std::make_unique<runtime::Executable>();
  }
  runtime::TensorMap encode_tensor_map(const runtime::TensorMapRequest& /*request*/) override { return {}; }
  runtime::TensorMap encode_window_map(const runtime::WindowMapRequest& /*request*/) override { return {}; }
};

class ShippedTables : public EngineTest {
 protected:
  void SetUp() override {
    set_autotune(true);
    ASSERT_FALSE(Table::shipped().empty());
  }
};

// A few problems may have new candidates, so that a change of one kernel does not need both cards at hand.
TEST_F(ShippedTables, AnswerNearlyAllOfTheSweep) {
  for (const std::string_view lines : Table::shipped()) {
    const Table table(lines);
    int problems = 0;
    int answers = 0;
    const ChooserScope scope(
        [&](const Problem& problem, const Variants& variants, bool is_tuned, Launcher& launcher) {
          if (is_tuned) {
            ++problems;
            if (table.choose(signature_of(problem, launcher.backend().capabilities()), names_of(variants)))
              ++answers;
          }
          return tuner::idle_variant();
        });
    const Device device = ListedCard::of(table);
    for (const tuner::Case& next : tuner::sweep()) next.run(device);
    EXPECT_GT(problems, 500);
    EXPECT_GT(answers, 0.9 * problems) << "Renew the table with ./run tune on " << table.device();
  }
}

TEST_F(ShippedTables, SpareOtherSizesAndEpiloguesTheirTrials) {
  for (const std::string_view lines : Table::shipped()) {
    const Device device = ListedCard::of(Table(lines));
    const auto input = [&](const Shape& shape, DType dtype = float16) { return empty(shape, dtype, device); };
    const std::int64_t before = stats().tuning_trials;
    for (const std::int64_t tokens : {1, 23, 700}) {
      const Tensor x = input({tokens, 2560});
      eval(tanh(nn::linear(x, input({6912, 2560}))) * 0.5 + input({6912}));
    }
    eval(nn::softmax(input({5000, 3200}) * 0.1));
    const Tensor keys = input({2, 4, 1500, 128});
    eval(nn::attention(input({2, 28, 1500, 128}), keys, keys, {.causal = true}));
    EXPECT_EQ(stats().tuning_trials, before);

    eval(sum(input({4096, 4096}, int8), 0));
    EXPECT_GT(stats().tuning_trials, before) << "no entry is like this one";
  }
}

}  // namespace
}  // namespace raddle::tune

#endif
