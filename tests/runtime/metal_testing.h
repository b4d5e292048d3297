#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "core/fail.h"
#include "core/settings.h"
#include "metal_stand_in/controls.h"
#include "runtime/backend.h"
#include "runtime/shared_library.h"

namespace raddle::runtime {

#ifdef RADDLE_METAL_STAND_IN
inline constexpr const char* stand_in_path = RADDLE_METAL_STAND_IN;
#else
inline constexpr const char* stand_in_path = nullptr;
#endif

/// Null on a Mac, and wherever else the stand-in is not built.
inline metal_stand_in::Controls* stand_in() {
  if (stand_in_path == nullptr) return nullptr;
  decltype(metal_stand_in_controls)* controls = nullptr;
  SharedLibrary::open({stand_in_path}).value().bind(controls, "metal_stand_in_controls");
  return controls();
}

/// Discovers the devices anew, through the stand-in if there is one. The registry does not see them.
inline Backend& open_metal() {
  struct Variable {
    Variable() { setenv(name, stand_in_path != nullptr ? stand_in_path : before.c_str(), 1); }
    ~Variable() { setenv(name, before.c_str(), 1); }

    const char* name = "RADDLE_METAL_LIBRARY";
    std::string before = environment_variable(name);
  } const variable;
  // A backend lives as long as the process.
  static auto* opened = new std::vector<std::unique_ptr<Backend>>;
  return *opened->emplace_back(std::move(discover_metal().front()));
}

/// A test of a Mac's GPU, or else of the stand-in.
template <typename Base>
class OnMetal : public Base {
 protected:
  void SetUp() override {
    try {
      static Backend& shared = open_metal();
      backend = &shared;
    } catch (const DeviceError& error) {
      ASSERT_EQ(stand_in(), nullptr) << error.what();
      GTEST_SKIP() << error.what() << " Its stand-in needs Clang and x86-64 Linux.";
    }
  }
  void TearDown() override {
    if (stand_in() != nullptr) stand_in()->settings = {};
  }

  Backend* backend = nullptr;
};

}  // namespace raddle::runtime
