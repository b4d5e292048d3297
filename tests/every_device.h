#pragma once

#include <map>
#include <optional>
#include <string>

#include "fusion/engine_testing.h"
#include "runtime/interpreter/interpreter_backend.h"

namespace raddle {

/// A simulated GPU with these limits, which stays for the rest of the process. Empty in a build that has no
/// interpreter.
inline std::optional<Device> simulate([[maybe_unused]] const runtime::Capabilities& capabilities) {
#if RADDLE_WITH_INTERPRETER
  return runtime::register_adopted(runtime::make_interpreter(capabilities));
#else
  return {};
#endif
}

/// The shapes of GPU that kernels must fit, whatever hardware is at hand.
inline const std::map<std::string, runtime::Capabilities>& simulated_gpus() {
  static const auto gpus = [] {
    runtime::Capabilities large = runtime::full_gpu;
    large.shared_bytes = 227 << 10;
    runtime::Capabilities wide = runtime::full_gpu;
    wide.subgroup_size = 64;
    wide.shared_bytes = 64 << 10;
    wide.async_copies = false;
    runtime::Capabilities opaque = runtime::full_gpu;
    opaque.shared_bytes = 48 << 10;
    opaque.async_copies = opaque.matrix_rows = opaque.matrix_bfloat16 = false;
    return std::map<std::string, runtime::Capabilities>{{"subgroups_of_32", large},
                                                        {"subgroups_of_64", wide},
                                                        {"opaque_fragments", opaque},
                                                        {"baseline", runtime::baseline_gpu}};
  }();
  return gpus;
}

/// Runs on the first device of the runtime that its parameter names, or on one of `simulated_gpus`.
class DeviceTest : public EngineTest, public testing::WithParamInterface<std::string> {
 public:
  /// Each runtime that has real devices, and then `others`.
  static std::vector<std::string> runtimes_and(std::initializer_list<const char*> others) {
    std::vector<std::string> names = {"cpu", "cuda", "hip", "metal", "vulkan", "webgpu"};
    names.insert(names.end(), others.begin(), others.end());
    return names;
  }
  static std::string name(const testing::TestParamInfo<std::string>& test) { return test.param; }

 protected:
  void SetUp() override {
    if (const auto gpu = simulated_gpus().find(GetParam()); gpu != simulated_gpus().end()) {
      static std::map<std::string, std::optional<Device>> made;
      std::optional<Device>& device = made[GetParam()];
      if (!device) device = simulate(gpu->second);
      if (!device) GTEST_SKIP() << "This build has no interpreter.";
      device_ = *device;
      return;
    }
    try {
      device_ = Device(GetParam());
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  const runtime::Capabilities& capabilities() const { return runtime::Backend::of(device_).capabilities(); }

  Device device_ = Device::cpu();
};

}  // namespace raddle
