#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "fusion/kernel_work.h"
#include "fusion/watch.h"
#include "kernels/variant.h"

namespace raddle::fusion {

/// Kernels are specialised on a binding's offset modulo this.
inline constexpr std::int64_t binding_alignment = 256;

/// What the kernels that read a ready node may have assumed about its memory.
struct MemoryClass {
  static MemoryClass of(const Node& node, const runtime::Binding& start);

  DType dtype = float32;
  std::int64_t misalignment = 0;
  int windows = 0;

  friend bool operator==(const MemoryClass&, const MemoryClass&) = default;
};

/// A change of the host's state that a replay repeats, and the words that it hands to kernels.
struct HostStep {
  /// Asked of every step before any of them runs.
  std::function<bool()> can_run;
  std::function<void(std::span<std::int32_t> words)> run;
};

/// What one call of a function did, with buffers in place of memory.
struct Tape {
  enum class Role : std::uint8_t {
    temporary,
    argument,
    outside,   ///< A tensor that the function reaches for by itself, and may write.
    constant,  ///< What the function uploaded.
    host,      ///< The words of a `HostStep`.
    check,     ///< The word in which kernels report bad indices.
  };

  struct Buffer {
    Role role = Role::temporary;
    std::int64_t bytes = 0;
    runtime::Binding start = {};  ///< Where it was during the recording.
    NodeRef constant = {};
    HostStep host = {};
    std::size_t argument = 0;
    std::shared_ptr<Watch> watch = {};  ///< For an argument too.
    MemoryClass memory_class = {};
    std::uint64_t doubts = 0;
    bool is_written = false;
    const char* operation = "";  ///< For a check, with the size of the axis that is indexed.
    std::int64_t extent = 0;
  };

  struct Place {
    int buffer = -1;
    std::int64_t offset = 0;  ///< In bytes.
  };

  struct Step {
    const kernels::Variant* variant = nullptr;  ///< Null for a copy to the first place from the second.
    kernels::Problem problem = {};
    std::vector<Place> places;  ///< For each binding.
    std::int64_t copied_bytes = 0;
    KernelWork work = {};
  };

  /// A view of a temporary that outlives the call.
  struct Result {
    bool is_defined = false;
    int buffer = -1;  ///< -1 if it is empty.
    DType dtype = float32;
    std::int64_t count = 0;  ///< Of its node.
    Shape shape = {};
    Layout layout = {};
  };

  std::shared_ptr<Queue> queue;  ///< Which keeps the variants alive.
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<Result> results;
};

/// The bytes that a view of a ready node lies within, from the first.
std::pair<runtime::Binding, std::int64_t> memory_of(const Tensor& x);

}  // namespace raddle::fusion
