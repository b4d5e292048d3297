// Every variant of every kernel, for cards that are not at hand, through Khronos's validator.

#include <gtest/gtest.h>

#if RADDLE_WITH_VULKAN && __has_include(<spirv-tools/libspirv.h>)
#include "codegen/spirv_constants.h"
#include "codegen/spirv_emitter.h"
#include "codegen/spirv_tools.h"
#include "fusion/engine_testing.h"
#include "kernels/compile_only.h"

namespace raddle::codegen {
namespace {

class SpirvCard final : public CompileOnlyBackend {
 public:
  SpirvCard(const char* name, const runtime::Capabilities& capabilities, SpirvTarget target)
      : CompileOnlyBackend(name, capabilities), target_(std::move(target)) {}

  std::set<std::uint32_t> opcodes;
  std::set<std::uint32_t> needs;       ///< The capabilities that the modules declare.
  std::set<std::uint32_t> load_sizes;  ///< From global memory.

 private:
  void compile(const ir::Kernel& kernel) override {
    const std::vector<std::uint32_t> words = emit_spirv(kernel, target_).words;
    EXPECT_EQ(SpirvTools::find()->faults_in(words), "") << kernel.name;
    for (std::size_t at = 5; at < words.size(); at += words[at] >> 16) {
      opcodes.insert(words[at] & 0xffff);
      if ((words[at] & 0xffff) == spirv::OpCapability) needs.insert(words[at + 1]);
      if (words[at] == (6 << 16 | spirv::OpLoad) && words[at + 4] == spirv::MemoryAccessAlignedMask)
        load_sizes.insert(words[at + 5]);
    }
  }

  SpirvTarget target_;
};

/// Its fragments are laid out as PTX's `mma` has them.
SpirvCard& nvidia_card() {
  static auto* card =
      new SpirvCard("nvidia",
                    {.subgroup_size = 32,
                     .max_threads = 1024,
                     .shared_bytes = 48 << 10,
                     .compute_units = 132,
                     .max_buffer_bytes = std::int64_t{1} << 40,
                     .matrix_fragments = true,
                     .matrix_bfloat16 = true,
                     .matrix_rows = true},
                    {.subgroup_size = 32,
                     .push_constant_bytes = 256,
                     .storage_8bit = true,
                     .storage_16bit = true,
                     .converts_float16 = true,
                     .rounds_to_bfloat16 = true,
                     .shared_views = true,
                     .shared_8bit = true,
                     .shared_16bit = true,
                     .float_controls = {{{true, true, true}, {true, false, true}, {true, false, true}}},
                     .matrix_shape = {16, 16, 16},
                     .fragment_layout = FragmentLayout{.row_lanes = {0, 0, 2, 2, 0, 0, 2, 2},
                                                       .row_threads = {1, 2},
                                                       .left_lanes = {0, 1, 2, 3, 4, 5, 6, 7},
                                                       .lane_terms = {0, 1, 128, 129, 8, 9, 136, 137},
                                                       .thread_terms = {2, 4, 16, 32, 64}}});
  return *card;
}

class SpirvEmitter : public EngineTest {
 protected:
  void SetUp() override {
    if (SpirvTools::find() == nullptr) GTEST_SKIP() << SpirvTools::absence;
    if (!RADDLE_WITH_FUSION) GTEST_SKIP() << "This build does not fuse.";
    if (!RADDLE_WITH_AUTOTUNE) GTEST_SKIP() << "This build does not tune.";
  }
};

TEST_F(SpirvEmitter, NumbersItsOpcodesAsKhronosDoes) {
  const auto compare = [](std::string_view name, std::uint32_t value) {
    if (!name.starts_with("Op")) return;
    EXPECT_EQ(SpirvTools::find()->opcode_name(value), name);
  };
#define RADDLE_COMPARE(name, value) compare(#name, value);
  RADDLE_SPIRV_NUMBERS(RADDLE_COMPARE)
#undef RADDLE_COMPARE
}

TEST_F(SpirvEmitter, AlignedRowsLoadSixteenBytesAtOnce) {
  SpirvCard& card = nvidia_card();
  card.load_sizes.clear();
  const Tensor x = empty({16384, 4096}, bfloat16, card.device());
  const Tensor row = empty({4096}, bfloat16, card.device());
  eval(tanh(x * row) + x);
  eval(nn::layer_norm(x, row, row));
  eval(nn::softmax(x));
  EXPECT_THAT(card.load_sizes, testing::ElementsAre(16));
}

TEST_F(SpirvEmitter, AllVariantsAreValidForNvidia) {
  SpirvCard& card = nvidia_card();
  const Workloads workloads(card);
  workloads.maps();
  workloads.rows();
  workloads.contractions();
  workloads.attention();
  workloads.attention_options();
  EXPECT_THAT(card.opcodes, testing::IsSupersetOf(
                                {spirv::OpCooperativeMatrixMulAddKHR, spirv::OpGroupNonUniformShuffleXor}));
  EXPECT_THAT(card.needs, testing::Contains(spirv::CapabilityBFloat16CooperativeMatrixKHR));
}

TEST_F(SpirvEmitter, TheLeastDeviceIsAskedForNoOptionalFeature) {
  static auto* card = new SpirvCard("least",
                                    {.max_threads = 128,
                                     .shared_bytes = 16 << 10,
                                     .compute_units = 8,
                                     .max_buffer_bytes = std::int64_t{1} << 40,
                                     .has_float64 = false},
                                    {});
  const Workloads workloads(*card);
  workloads.maps();
  workloads.rows();
  workloads.attention();
  EXPECT_THAT(card->needs, testing::ElementsAre(spirv::CapabilityShader, spirv::CapabilityInt64,
                                                spirv::CapabilityPhysicalStorageBufferAddresses));
}

}  // namespace
}  // namespace raddle::codegen

#elif RADDLE_WITH_VULKAN

TEST(SpirvEmitter, IsValidated) { GTEST_SKIP() << "libspirv.h was not found."; }

#endif
