#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/ir.h"

namespace raddle::codegen {

/// Which elements of a tile each thread holds. SPIR-V leaves this to the driver, so it is measured.
struct FragmentLayout {
  std::vector<int> row_lanes;    ///< For each lane of an accumulator, the first lane in the same row.
  std::vector<int> row_threads;  ///< The bits in which the ids of the threads that share a row differ.
  std::vector<int> left_lanes;   ///< For each lane of a left fragment, the accumulator's lane in its place.
  /// An element's number, 16 * row + column, is the exclusive or of its lane's term and a term for each bit
  /// that is set in its thread's id.
  std::vector<int> lane_terms;
  std::vector<int> thread_terms;
};

/// The float controls that a device has for one width.
struct FloatControls {
  bool keeps_special_values = false;  ///< NaN, infinities and the sign of zero.
  bool keeps_subnormals = false;
  bool rounds_to_even = false;
};

/// What a device's shaders may use, beyond 64-bit integers and buffer addresses.
struct SpirvTarget {
  int subgroup_size = 1;
  int push_constant_bytes = 128;
  bool storage_8bit = false;
  bool storage_16bit = false;
  bool converts_float16 = false;    ///< To and from float32, exactly as IEEE 754 does.
  bool rounds_to_bfloat16 = false;  ///< From float32, likewise.
  bool exact_division = false;      ///< And square roots. Vulkan allows both a few units of error.
  bool shared_views = false;        ///< Shared arrays of several types may take the same bytes.
  bool shared_8bit = false;
  bool shared_16bit = false;
  bool memory_model = false;                         ///< Vulkan's own is turned on.
  std::array<FloatControls, 3> float_controls = {};  ///< For 16, 32 and 64 bits.
  /// The rows, columns and depth of the cooperative matrices that make up a tile. Each divides its size.
  std::array<int, 3> matrix_shape = {};
  std::optional<FragmentLayout> fragment_layout = {};
};

/// Where a shader finds a launch's arguments: in one run of bytes, which starts with a `Header`. The first
/// `pushed_bytes` are its push constants, and the rest lie in memory at `Header::overflow`.
struct ArgumentLayout {
  struct Header {
    std::uint32_t first_group = 0;
    std::uint32_t zero = 0;  ///< A zero that the driver's optimiser cannot see.
    std::uint64_t overflow = 0;
  };
  struct Slot {
    bool is_binding = false;  ///< The address of a binding's index 0, or else the low bytes of a scalar.
    bool is_written = false;
    int index = 0;
    int bytes = 0;
    int offset = 0;
  };

  std::vector<Slot> slots;  ///< Only for what the kernel uses.
  int pushed_bytes = 0;
  int total_bytes = 0;
};

/// A SPIR-V 1.5 compute shader whose entry point is `main`. It uses no descriptors.
struct SpirvKernel {
  std::vector<std::uint32_t> words;
  ArgumentLayout arguments;
};

/// Takes a finalized kernel. Throws DeviceError if the target cannot run it.
SpirvKernel emit_spirv(const ir::Kernel& kernel, const SpirvTarget& target);

}  // namespace raddle::codegen
