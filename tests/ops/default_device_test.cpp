// An unverified runtime is picked only if it gives known answers. Here each is a simulated GPU with one flaw.

#if RADDLE_WITH_INTERPRETER

#include <gmock/gmock.h>

#include <functional>

#include "fusion/engine_testing.h"
#include "runtime/interpreter/interpreter_backend.h"
#include "runtime/registry.h"

namespace raddle {
namespace {

using ir::Instruction;
using ir::Op;
using runtime::Backend;
using testing::AllOf;
using testing::HasSubstr;

class FlawedGpu final : public Backend {
 public:
  using Flaw = std::function<void(Instruction&)>;

  explicit FlawedGpu(Flaw flaw) : Backend("metal", 0, false), flaw_(std::move(flaw)) {
    claimed.simulated = false;
    claimed.unverified = true;
  }

  const runtime::Capabilities& capabilities() const override { return claimed; }
  DeviceInfo info() const override { return inner().info(); }
  void* allocate(std::int64_t bytes) override { return has_memory ? inner().allocate(bytes) : nullptr; }
  void free(void* memory, std::int64_t bytes) noexcept override { inner().free(memory, bytes); }
  runtime::SharedWords allocate_shared_words(int count) override {
    return inner().allocate_shared_words(count);
  }
  std::unique_ptr<runtime::CommandStream> create_stream(bool is_default) override {
    return inner().create_stream(is_default);
  }
  std::unique_ptr<runtime::Executable> build(const ir::Kernel& kernel) override {
    ir::Kernel flawed = kernel;
    for (Instruction& instruction : flawed.body) flaw_(instruction);
    return inner().build(flawed);
  }

  runtime::Capabilities claimed = runtime::full_gpu;
  bool has_memory = true;

 private:
  Backend& inner() const { return Backend::of(inner_); }

  Device inner_{"interpreter"};
  Flaw flaw_;
};

std::unique_ptr<FlawedGpu> sound_gpu() {
  return std::make_unique<FlawedGpu>([](Instruction& /*unchanged*/) {});
}

std::string verdict_on(std::unique_ptr<FlawedGpu> gpu) {
  return why_passed_over(runtime::register_adopted(std::move(gpu)));
}

/// On a GPU that gets every `op` wrong in this way.
std::string verdict_with(Op op, const FlawedGpu::Flaw& flaw) {
  return verdict_on(std::make_unique<FlawedGpu>([=](Instruction& at) {
    if (at.op == op) flaw(at);
  }));
}

auto failed_with(const char* cause) {
  return AllOf(HasSubstr("failed the known-answer test"), HasSubstr(cause));
}

using KnownAnswers = EngineTest;

TEST_F(KnownAnswers, ASoundDeviceIsTestedOnceAndMayBePicked) {
  const Device device = runtime::register_adopted(sound_gpu());
  const std::int64_t before = stats().kernels_launched;
  EXPECT_EQ(why_passed_over(device), "");
  const std::int64_t after = stats().kernels_launched;
  EXPECT_GE(after - before, 4);
  EXPECT_EQ(why_passed_over(device), "");
  EXPECT_EQ(stats().kernels_launched, after);
}

TEST_F(KnownAnswers, AWrongResultIsNamed) {
  EXPECT_THAT(verdict_with(Op::exp, [](Instruction& at) { at.op = Op::exp2; }), failed_with("exp gave"));
  EXPECT_THAT(verdict_with(Op::exp, [](Instruction& at) { at.op = Op::sqrt; }), failed_with("nan"));
  EXPECT_THAT(verdict_with(Op::shuffle_xor, [](Instruction& at) { at.immediate = 1; }),
              failed_with("sum gave"));
  EXPECT_THAT(verdict_with(Op::matrix_load, [](Instruction& at) { at.immediate ^= 1; }),
              failed_with("matmul gave"));
}

TEST_F(KnownAnswers, AFailureIsAVerdictAndNoException) {
  EXPECT_THAT(verdict_with(Op::store, [](Instruction& /*at*/) { throw DeviceError("the compiler crashed"); }),
              failed_with("the compiler crashed"));
  std::unique_ptr<FlawedGpu> full = sound_gpu();
  full->has_memory = false;
  EXPECT_THAT(verdict_on(std::move(full)), failed_with("memory"));
}

TEST_F(KnownAnswers, VerifiedAndSoftwareDevicesRunNothing) {
  const std::int64_t before = stats().kernels_launched;
  std::unique_ptr<FlawedGpu> verified = sound_gpu();
  verified->claimed.unverified = false;
  EXPECT_EQ(verdict_on(std::move(verified)), "");
  std::unique_ptr<FlawedGpu> software = sound_gpu();
  software->claimed.software = true;
  EXPECT_THAT(verdict_on(std::move(software)), HasSubstr("the CPU imitates"));
  EXPECT_EQ(stats().kernels_launched, before);
}

TEST(BestDevice, IsTheFastestThatIsNotPassedOver) {
  std::vector<Device> offered;
  const Device fallback = runtime::fastest_device([&](Device device) {
    offered.push_back(device);
    return false;
  });
  EXPECT_EQ(fallback, Device::cpu());
  ASSERT_EQ(offered.back(), Device::cpu());
  const auto may_be_picked = [](Device device) { return why_passed_over(device).empty(); };
  EXPECT_EQ(Device::best(), *std::find_if(offered.begin(), offered.end(), may_be_picked));
  EXPECT_FALSE(Device::best().info().software);
  for (const Device wanted : offered)
    EXPECT_EQ(runtime::fastest_device([&](Device device) { return device == wanted; }), wanted);
}

}  // namespace
}  // namespace raddle

#endif
