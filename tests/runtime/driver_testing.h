#pragma once

// For the tests of CUDA and HIP, whose host sides are mostly one.

#include <gmock/gmock.h>

#include <cstdlib>
#include <numeric>
#include <vector>

#include "ir/builder.h"
#include "ir/passes.h"
#include "raddle/error.h"
#include "runtime/backend.h"

#ifdef HIP_STAND_IN
#include "runtime/hip/hip_backend.h"
#endif

namespace raddle::runtime {

inline constexpr int threads = 256;
inline constexpr std::int64_t word_bytes = sizeof(std::int32_t);

/// Reverses its binding and adds its scalar, by way of the far end of 64 KiB of shared memory.
inline ir::Kernel reversing_kernel() {
  constexpr int shared_words = 16 << 10;
  ir::Builder builder("reverse", threads);
  const ir::Array words = builder.global(0, int32);
  const ir::Array scratch = builder.shared(int32, shared_words);
  const ir::Value thread = builder.thread_id();
  scratch.store(shared_words - 1 - thread, words.load(thread));
  builder.append(ir::Op::barrier, {});
  const ir::Value mirrored = scratch.load(shared_words - threads + thread);
  words.store(thread, mirrored + builder.argument(0, int32));
  return ir::finalize(builder.take());
}

inline std::vector<std::int32_t> counting_from(int first) {
  std::vector<std::int32_t> words(threads);
  std::iota(words.begin(), words.end(), first);
  return words;
}

#ifdef HIP_STAND_IN
/// A gfx942 and a gfx1100 that the CPU imitates, behind the real host side.
struct HipStandIn {
  /// A backend lives as long as the process.
  static const HipStandIn& get() {
    static const auto* instance = new HipStandIn;
    return *instance;
  }

  hip::Driver driver = hip::open_driver(SharedLibrary::open({HIP_STAND_IN}).value());
  std::vector<std::unique_ptr<Backend>> cards = hip::open_backends(driver);
};
#endif

/// A device, with one array and the kernel that reverses it.
class DriverTest : public testing::Test {
 protected:
  /// Takes a device's name, or "hip_stand_in". Skips the test if that is absent.
  void open(const std::string& name) {
    if (name == "hip_stand_in") {
#ifdef HIP_STAND_IN
      // Not the card that is current at first.
      backend = HipStandIn::get().cards.at(1).get();
#else
      GTEST_SKIP() << "the HIP stand-in needs RADDLE_WITH_HIP, Linux and a native GCC that has _Float16.";
#endif
    }
    try {
      if (backend == nullptr) backend = &Backend::of(Device(name));
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
    memory = {backend->allocate(threads * word_bytes)};
    kernel = backend->build(reversing_kernel());
  }

  void TearDown() override {
    if (backend != nullptr) backend->free(memory.memory, threads * word_bytes);
  }

  /// Adds `2 * pairs` to each word, in launches that each depend on the one before.
  void add_in_steps(CommandStream& stream, const Binding& words, int pairs) const {
    const std::uint64_t one = 1;
    for (int i = 0; i < 2 * pairs; ++i)
      stream.launch(*kernel, {.bindings = {&words, 1}, .scalars = {&one, 1}});
  }

  std::vector<std::int32_t> read(CommandStream& stream) const {
    std::vector<std::int32_t> words(threads);
    stream.download(words.data(), memory, threads * word_bytes);
    return words;
  }

  Backend* backend = nullptr;
  Binding memory;
  std::unique_ptr<Executable> kernel;
};

}  // namespace raddle::runtime
