#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "core/random_views.h"
#include "raddle/raddle.h"

namespace raddle {

/// Fuses if the build can, tunes nothing and keeps nothing on disk. Puts the settings back afterwards.
class EngineTest : public testing::Test {
 protected:
  EngineTest() {
    synchronize();
    set_fusion(RADDLE_WITH_FUSION);
    set_autotune(false);
    set_cache_dir("");
  }
  ~EngineTest() override {
    set_fusion(fused_);
    set_autotune(tuned_);
    set_cache_dir(cache_);
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
  }

  /// Points the disk cache at an empty folder that lasts as long as the test.
  std::filesystem::path use_fresh_cache() {
    folder_ = testing::TempDir() + "raddle-XXXXXX";
    EXPECT_NE(mkdtemp(folder_.data()), nullptr);
    set_cache_dir(folder_);
    return folder_;
  }

 private:
  bool fused_ = fusion_enabled();
  bool tuned_ = autotune_enabled();
  std::string cache_ = cache_dir();
  std::string folder_;
};

/// The real devices, and the simulated GPU.
inline std::vector<Device> test_devices() {
  std::vector<Device> all = devices();
  if (RADDLE_WITH_INTERPRETER) all.emplace_back("interpreter");
  return all;
}

}  // namespace raddle
