// AMD's own libraries, as far as they work with no card.

#include "codegen/hand_written_testing.h"
#include "runtime/driver_testing.h"
#include "runtime/hip/compiler.h"
#include "runtime/hip/driver.h"
#include "runtime/hip/rocm_library.h"

namespace raddle::runtime {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class RealRocm : public testing::Test {
 protected:
  void SetUp() override {
    try {
      hiprtc = hip::load_hiprtc();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  hip::Hiprtc hiprtc;
};

TEST_F(RealRocm, CompilesHandWrittenSourceAndCountsItsLines) {
  const HipCompiler compiler("gfx942", hiprtc);
  codegen::HandWritten kernel = codegen::sample_with_pointers();
  const auto compile = [&] {
    return compiler.compile_source(kernel.entry(), emit_hand_written(kernel, "hip"), HipCompiler::caller)
        .code;
  };
  EXPECT_THAT(compile(), HasSubstr("user_sample"));
  kernel.body += "\nmissing = 1;";
  EXPECT_THAT(compile, ThrowsMessage<DeviceError>(HasSubstr("sample.body:5:")));
}

TEST_F(RealRocm, CompilesForEachFamilyWithNoGpu) {
  for (const char* architecture : {"gfx908", "gfx90a:sramecc+:xnack-", "gfx1030", "gfx1151", "gfx1200"}) {
    const HipCompiler compiler(architecture, hiprtc);
    const std::string code = compiler.compile(reversing_kernel()).code;
    EXPECT_EQ(code.substr(1, 3), "ELF");
    EXPECT_NE(code.find("amdhsa--" + compiler.target()), std::string::npos) << architecture;
  }
}

TEST_F(RealRocm, ReportsErrorsWhereHiprtcWouldAbort) {
  EXPECT_THAT([&] { HipCompiler("gfx942", hiprtc).compile_source("broken", "int x = missing_name;"); },
              ThrowsMessage<DeviceError>(HasSubstr("missing_name")));
  for (const char* architecture : {"gfx9999", "", "sm_90", "gfx942 -o x"}) {
    EXPECT_THAT([&] { return HipCompiler(architecture, hiprtc); },
                ThrowsMessage<DeviceError>(HasSubstr("cannot compile for")));
  }
}

TEST_F(RealRocm, HasEveryFunctionThatIsCalled) {
  const SharedLibrary library =
      hip::open_rocm_library("libamdhip64", "RADDLE_HIP_LIBRARY", hip::folder_of(hiprtc.comgr_file));
#define RADDLE_FIND(member, symbol, signature) EXPECT_NE(library.find(#symbol), nullptr) << #symbol;
#define RADDLE_FIND_SHARED(member, cuda, hip, signature) RADDLE_FIND(member, hip, signature)
  RADDLE_HIP_FUNCTIONS(RADDLE_FIND)
  RADDLE_DRIVER_FUNCTIONS(RADDLE_FIND_SHARED)
#undef RADDLE_FIND_SHARED
#undef RADDLE_FIND
}

}  // namespace
}  // namespace raddle::runtime
