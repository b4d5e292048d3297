#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/ir.h"

// A shader's interface is one bind group: the arguments, a uniform array of words, at binding 0, and then one
// storage binding for each window of each buffer of its layout.

namespace raddle::codegen {

/// What WGSL leaves to the device. The defaults give right results everywhere; the rest is faster or closer.
struct WgslArithmetic {
  bool converts_float16 = false;  ///< `pack2x16float` rounds to even, and subnormal halves survive.
  bool compares_nan = false;      ///< Comparisons with NaN are false.
  bool fuses_multiply_add = false;
  bool keeps_subnormals = true;
};

struct WgslTarget {
  WgslArithmetic arithmetic = {};
  bool has_float16 = false;        ///< The `f16` type, which stores a lone element with no atomics.
  bool stores_components = false;  ///< A store to one component of a vector leaves the others alone.
  std::int64_t window_bytes = 0;   ///< A power of two.
};

/// How a launch's bindings lie in buffers. WebGPU forbids binding written memory twice, so bindings that
/// alias share one buffer here, and a shader serves one layout.
struct WgslLayout {
  struct Buffer {
    int windows = 1;
    bool is_ragged = false;  ///< Its size is no multiple of 16 bytes.
    bool is_written = false;

    friend bool operator==(const Buffer&, const Buffer&) = default;
  };

  std::vector<int> buffer_of;  ///< For each binding; -1 if the kernel never touches it.
  std::vector<Buffer> buffers;

  friend bool operator==(const WgslLayout&, const WgslLayout&) = default;
};

/// The start of the arguments. Then come 64 bits for each binding's offset, and for each scalar.
struct WgslHeader {
  std::uint32_t zero = 0;  ///< Which no compiler can know.
  std::uint32_t groups = 0;
  std::uint32_t grid_width = 0;
  std::uint32_t unused = 0;
};

struct BindingUse {
  bool reads = false;
  bool writes = false;
};

/// One for each of the kernel's bindings.
std::vector<BindingUse> binding_uses(const ir::Kernel& kernel);

/// A multiple of 16.
std::int64_t wgsl_argument_bytes(const ir::Kernel& kernel);

/// A module whose entry point is `main`. The kernel has no float64 and no matrix instructions.
std::string emit_wgsl(const ir::Kernel& kernel, const WgslTarget& target, const WgslLayout& layout);

}  // namespace raddle::codegen
