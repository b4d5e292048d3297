// Compiles every kernel variant for Apple's GPUs: with Metal on a Mac, and elsewhere with its stand-in.

#if RADDLE_WITH_METAL

#include "fusion/engine_testing.h"
#include "kernels/compile_only.h"
#include "runtime/metal_testing.h"

namespace raddle {
namespace {

class MslBackend final : public CompileOnlyBackend {
 public:
  MslBackend(runtime::Backend& metal, const runtime::Capabilities& capabilities)
      : CompileOnlyBackend("metal", capabilities), metal_(metal) {}

 private:
  void compile(const ir::Kernel& kernel) override { EXPECT_NE(metal_.build(kernel), nullptr); }

  runtime::Backend& metal_;
};

class MslVariants : public runtime::OnMetal<EngineTest> {
 protected:
  Workloads workloads() {
    // Claimed whatever the device's trial found, so that the compiler's complaints are seen.
    runtime::Capabilities claimed = backend->capabilities();
    claimed.matrix_fragments = claimed.matrix_bfloat16 = claimed.matrix_rows = true;
    // A backend lives as long as the process.
    static auto* compiling = new MslBackend(*backend, claimed);
    if (runtime::stand_in() != nullptr) runtime::stand_in()->settings.only_checks = true;
    return Workloads(*compiling);
  }
};

TEST_F(MslVariants, Maps) { workloads().maps(); }
TEST_F(MslVariants, Rows) { workloads().rows(); }
TEST_F(MslVariants, Layers) { workloads().layers(); }
TEST_F(MslVariants, ScansSortsAndScatters) { workloads().scans_sorts_and_scatters(); }
TEST_F(MslVariants, Contractions) { workloads().contractions(); }
TEST_F(MslVariants, Attention) { workloads().attention(); }

}  // namespace
}  // namespace raddle

#endif
